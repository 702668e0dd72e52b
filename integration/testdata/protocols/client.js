// Sends and receives the same few messages over AMQP 1.0, MQTT 5 and STOMP.
// Usage: node client.js PROTOCOL-send|PROTOCOL-receive URL QUEUE [COUNT]
// It prints a line for each message, which for AMQP 1.0 is its bare message and footer in hex.
const net = require("node:net");
const mqtt = require("mqtt");
const rhea = require("rhea");

const [verb, address, queue, count] = process.argv.slice(2);
const url = new URL(address);
const vhost = decodeURIComponent(url.pathname.slice(1)) || "/";
const { types, message: codec } = rhea;

const amqpMessages = [
  {
    message_id: types.wrap_ulong(7), correlation_id: types.wrap_binary(Buffer.from([0, 255])), subject: "order.placed", to: "/shop",
    reply_to: "/exchanges/replies/key", creation_time: new Date(1700000000123), absolute_expiry_time: new Date(4000000000456),
    group_id: "group", group_sequence: 3, reply_to_group_id: "replies",
    application_properties: { z: 1, "x-tenant": "acme", kind: types.wrap_symbol("a-symbol"), big: types.wrap_ulong(Buffer.alloc(8, 255)) },
    body: codec.data_sections([Buffer.from('{"n":'), Buffer.from("0}")]), footer: { "x-digest": "9f2c" },
  },
  { subject: "a string as the value", body: '{"n":1}' },
  { body: { n: 2, nested: [types.wrap_char(0x263a), null] }, footer: { "x-digest": "77" } },
  { body: codec.sequence_sections([["a"], [1, 2]]) },
  {
    application_properties: { trace: types.wrap_uuid(Buffer.alloc(16, 9)), price: types.Decimal64(Buffer.alloc(8, 1)) },
    body: codec.data_section(Buffer.alloc(300000, "x")),
  },
  { message_id: "nothing special", body: codec.data_section(Buffer.alloc(0)) },
];

// printBare leaves out the header and the annotations, which a broker may change.
function printBare(encoded) {
  const reader = new types.Reader(encoded);
  let start = 0;
  while (reader.read().descriptor.value < 0x73) start = reader.position;
  console.log(encoded.subarray(start).toString("hex"));
}

function connectAMQP() {
  const connection = rhea.connect({
    host: url.hostname, port: url.port, username: url.username, password: url.password, hostname: "vhost:" + vhost, reconnect: false,
  });
  connection.on("disconnected", (context) => context.error && fail(context.error));
  return connection;
}

function fail(error) {
  console.error(error);
  process.exit(1);
}

const connectMQTT = (clientId) => mqtt.connect({
  host: url.hostname, port: url.port, username: decodeURIComponent(url.username), password: url.password, protocolVersion: 5,
  clientId, clean: false, properties: { sessionExpiryInterval: 600 },
});

// stomp sends frames, and gives each frame that comes to onFrame.
function stomp(frames, onFrame) {
  const socket = net.connect(url.port, url.hostname);
  let unread = "";
  socket.write(`CONNECT\naccept-version:1.2\nhost:${vhost}\nlogin:${url.username}\npasscode:${url.password}\n\n\0${frames}`);
  socket.on("data", (data) => {
    const whole = (unread + data).split("\0");
    unread = whole.pop();
    whole.forEach((frame) => onFrame(frame.trimStart(), () => socket.end("DISCONNECT\n\n\0")));
  });
}

const verbs = {
  "amqp-send"() {
    const connection = connectAMQP();
    const sender = connection.open_sender("/queues/" + queue);
    let left = amqpMessages.length;
    sender.once("sendable", () => amqpMessages.forEach(({ footer, ...message }) => {
      // rhea would put the footer before the body, which RabbitMQ refuses.
      const after = new types.Writer();
      if (footer) after.write(types.described(types.wrap_ulong(0x78), types.wrap_symbolic_map(footer)));
      const encoded = Buffer.concat([codec.encode({ durable: true, ...message }), after.toBuffer()]);
      printBare(encoded);
      sender.send(encoded, undefined, 0);
    }));
    sender.on("accepted", () => --left || connection.close());
  },

  "amqp-receive": () => receiveAMQP((delivery) => delivery.accept()),
  "amqp-reject": () => receiveAMQP((delivery) => delivery.reject()),

  // The queue of a subscription lasts while its client is away.
  async "mqtt-subscribe"() {
    const client = connectMQTT(queue);
    await client.subscribeAsync(queue, { qos: 1 });
    await client.endAsync();
  },

  async "mqtt-send"() {
    const client = connectMQTT("sender");
    await client.publishAsync(queue, "21.5", {
      qos: 1,
      properties: {
        contentType: "text/plain", responseTopic: "replies/7", correlationData: Buffer.from([0, 255]), messageExpiryInterval: 3600,
        userProperties: { site: "basel", "x-tenant": "acme" },
      },
    });
    await client.endAsync();
  },

  "mqtt-receive"() {
    const client = connectMQTT(queue);
    client.on("message", (topic, body, { properties: p }) => {
      console.log([body, p.contentType, p.responseTopic, p.correlationData?.toString("hex"),
        p.userProperties?.site, p.userProperties?.["x-tenant"]].join(" "));
      setImmediate(() => client.end());
    });
  },

  "stomp-send"() {
    const frame = `SEND\ndestination:/amq/queue/${queue}\npersistent:true\ncontent-type:text/plain\ncorrelation-id:7\npriority:0\nsite:basel\nreceipt:1\n\n21.5\0`;
    stomp(frame, (answer, end) => answer.startsWith("CONNECTED") || end());
  },

  "stomp-receive"() {
    stomp(`SUBSCRIBE\nid:1\ndestination:/amq/queue/${queue}\n\n\0`, (frame, end) => {
      if (frame.startsWith("CONNECTED")) return;
      console.log(frame);
      end();
    });
  },
};

function receiveAMQP(settle) {
  const decode = codec.decode;
  codec.decode = (encoded) => (printBare(encoded), decode(encoded));
  const connection = connectAMQP();
  const receiver = connection.open_receiver({ source: "/queues/" + queue, credit_window: 0, autoaccept: false });
  let left = Number(count);
  receiver.add_credit(left);
  receiver.on("message", ({ delivery }) => {
    settle(delivery);
    if (--left === 0) setImmediate(() => receiver.close());
  });
  receiver.on("receiver_close", () => connection.close());
}

setTimeout(() => fail("timed out"), 60000).unref();
verbs[verb]();
