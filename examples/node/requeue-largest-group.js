// Summarises a dead-letter queue and requeues its most common kind of failure.
//
// Usage: node requeue-largest-group.js QUEUE
import { call, connection } from "./warrener.js";

const [queue] = process.argv.slice(2);

const { groups } = await call("messages.summary", queue, {});
for (const group of groups) console.log(group.count, group.where);

// A requeue cannot send a message whose origin is unknown or gone.
const largest = groups.find((group) => (group.skipped ?? 0) < group.count);
if (largest) {
  const onProgress = (counts) => console.error(`${counts.scanned} of ${counts.total}`);
  const { where } = largest;
  // The dry run's plan keeps the real run to the messages that it found.
  const { plan, destinations } = await call("messages.requeue", queue, { where, dry_run: true });
  console.log("would reach", destinations);
  const { removed } = await call("messages.requeue", queue, { where, plan, progress: true }, { onProgress });
  console.log("requeued", removed);
}

await connection.close();
