// A Warrener client on amqplib, shared by the examples beside it.
import { randomUUID } from "node:crypto";
import { EventEmitter, on } from "node:events";
import amqp from "amqplib";

const url = process.env.WARRENER_AMQP_URL ?? "amqp://guest:guest@localhost:5672/";
const userId = decodeURIComponent(new URL(url).username) || "guest";
const replyTo = "amq.rabbitmq.reply-to";

export const connection = await amqp.connect(url);
export const channel = await connection.createChannel();

const replies = new EventEmitter();
await channel.consume(replyTo, (reply) => replies.emit(reply.properties.correlationId, reply), { noAck: true });

// Resolves to the method's result. A command sent twice with one messageId runs once.
export async function call(method, target, parameters, { messageId, onProgress, timeout = 90_000 } = {}) {
  const correlationId = randomUUID();
  const answers = on(replies, correlationId, { signal: AbortSignal.timeout(timeout) });
  channel.publish("warrener.control", target, Buffer.from(JSON.stringify(parameters)), {
    type: method,
    userId,
    replyTo,
    correlationId,
    messageId,
  });
  for await (const [reply] of answers) {
    const status = Number(reply.properties.type);
    const body = JSON.parse(reply.content);
    if (status >= 400) throw new Error(`${body.error.code}: ${body.error.message}`);
    if (status !== 102) return body;
    onProgress?.(body);
  }
}
