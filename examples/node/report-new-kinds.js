// Prints a line whenever a watched queue gets a kind of dead letter that it did not have before.
// Replace console.log with a call to your chat or ticket system.
//
// Usage: node report-new-kinds.js
import { call, channel } from "./warrener.js";

async function onNewKind(event) {
  const kind = JSON.parse(event.content);
  // The event quotes no message. Its filter fetches one, if this script's user may read the queue.
  const { messages } = await call("messages.list", kind.queue, { vhost: kind.vhost, where: kind.where, limit: 1, max_body: 200 });
  const [sample] = messages;
  const details = sample ? `${JSON.stringify(sample.origin?.error ?? "")}, such as ${JSON.stringify(sample.body)}` : "already gone";
  console.log(`${kind.queue}: ${kind.count} ${kind.reason} in ${kind.origin}: ${details}`);
}

// With a durable queue in place of this one, events wait while the script is down.
const events = await channel.assertQueue("", { exclusive: true });
await channel.bindQueue(events.queue, "warrener.events", "dead_letters.new_kind");
await channel.consume(events.queue, (event) => onNewKind(event).catch(console.error), { noAck: true });
console.log("waiting for new kinds");
