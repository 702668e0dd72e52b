// A rascal consumer that republishes a failed message once, and then has it dead-lettered with its error.
// It fails the given number of times, and publishes how each attempt ended to "attempts".
//
//     node app.js AMQP_URL FAILURES
const { BrokerAsPromised, withDefaultConfig } = require('rascal');

const recovery = [
  { strategy: 'republish', attempts: 1 },
  { strategy: 'republish', immediateNack: true },
];

async function main() {
  const broker = await BrokerAsPromised.create(withDefaultConfig({
    vhosts: {
      shop: {
        connection: { url: process.argv[2] },
        queues: { 'orders.work': { assert: false }, attempts: { assert: false } },
        publications: { attempts: { queue: 'attempts' } },
        subscriptions: { orders: { queue: 'orders.work' } },
      },
    },
  }));
  let failuresLeft = Number(process.argv[3]);
  const subscription = await broker.subscribe('orders');
  subscription.on('message', async (message, content, ackOrNack) => {
    const fixed = failuresLeft-- <= 0;
    await broker.publish('attempts', `${fixed ? 'handled' : 'failed'} ${message.fields.routingKey}`);
    if (fixed) ackOrNack();
    else ackOrNack(new Error('no stock'), recovery);
  });
}

main();
