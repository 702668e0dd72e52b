"""A Celery worker whose compressed task gives up after one retry until the queue "fixed" has a message.

    celery_app.py AMQP_URL
"""
import sys

from celery import Celery
from celery.signals import task_prerun, worker_ready
from kombu import Exchange, Queue

app = Celery(broker=sys.argv[1])
app.conf.update(
    task_acks_late=True,
    task_acks_on_failure_or_timeout=False,
    task_compression="gzip",
    task_default_queue="work",
    task_queues=[Queue("work", Exchange("tasks"), "charge", no_declare=True)],
    worker_enable_remote_control=False,
)


@app.task(name="charge", bind=True, max_retries=1)
def charge(self, order):
    if self.request.retries == 0:
        self.retry(countdown=0, throw=False)
        return
    with app.producer_or_acquire() as producer:
        if producer.channel.queue_declare("fixed", passive=True).message_count == 0:
            raise RuntimeError("no stock")
        producer.publish(order, routing_key="done")


@task_prerun.connect
def report(task, **_):
    with app.producer_or_acquire() as producer:
        producer.publish(str(task.request.retries), routing_key="attempts")


@worker_ready.connect
def send(**_):
    charge.apply_async(["order 7"], exchange="tasks", routing_key="charge")


app.worker_main(["--quiet", "worker", "--pool=solo", "--without-gossip", "--without-mingle", "--without-heartbeat"])
