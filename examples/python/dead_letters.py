"""Lists a dead-letter queue, parks what expired, and requeues the rest.

Usage: dead_letters.py QUEUE PARKING_QUEUE
"""
import json
import os
import sys
import uuid

import pika

queue, parking = sys.argv[1:]
broker = pika.URLParameters(os.environ.get("WARRENER_AMQP_URL", "amqp://guest:guest@localhost:5672/"))
connection = pika.BlockingConnection(broker)
channel = connection.channel()
replies = channel.queue_declare("", exclusive=True).method.queue


def call(method, target, **parameters):
    command = pika.BasicProperties(
        type=method, user_id=broker.credentials.username, reply_to=replies, correlation_id=str(uuid.uuid4())
    )
    channel.basic_publish("warrener.control", target, json.dumps(parameters), command)
    for _, reply, body in channel.consume(replies, auto_ack=True, inactivity_timeout=90):
        if reply is None:
            raise TimeoutError("no reply: the agent is down, or the job is still running")
        if reply.correlation_id == command.correlation_id:
            result = json.loads(body)
            if int(reply.type) >= 400:
                raise RuntimeError(result["error"])
            return result


def change(method, target, **parameters):
    """Shows a dry run, then acts on the messages that it found and on no later arrival."""
    dry_run = call(method, target, dry_run=True, **parameters)
    print(method, "would reach", dry_run["destinations"])
    return call(method, target, plan=dry_run["plan"], **parameters)


for message in call("messages.list", queue, limit=5)["messages"]:
    print(message.get("origin", {}).get("reason"), repr(message["body"]))

moved = change("messages.move", queue, where='origin.reason == "expired"', to_queue=parking)
print("parked", moved["removed"])

requeued = change("messages.requeue", queue, all=True)
print("requeued", requeued["removed"])

connection.close()
