// Whenever anyone's requeue of a queue is done, parks the messages there that were already requeued three times.
//
// Usage: node park-after-requeue.js QUEUE PARKING_QUEUE
import { call, channel } from "./warrener.js";

const [queue, parking] = process.argv.slice(2);
const where = 'int(headers[?"x-rmqmgmt-requeue-count"].orValue(0)) >= 3';

async function onJobDone(event) {
  const job = JSON.parse(event.content);
  if (job.method !== "messages.requeue" || job.target !== queue) return;
  // With an id made from the job's, the move runs once however many copies of this script see the event.
  const options = { messageId: `park-after-${job.job}` };
  const { removed } = await call("messages.move", queue, { vhost: job.vhost, where, to_queue: parking }, options);
  console.log("parked", removed);
}

const events = await channel.assertQueue("", { exclusive: true });
await channel.bindQueue(events.queue, "warrener.events", "job.done");
await channel.consume(events.queue, (event) => onJobDone(event).catch(console.error), { noAck: true });
console.log("waiting for requeues");
