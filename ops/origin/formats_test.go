package origin_test

import (
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warrener/warrener/protocol"
)

// format is a failed message, built as its framework's source writes it.
type format struct {
	name        string
	source, key string // the error queue, and the key that it came with through an exchange of the same name
	failed      amqp.Publishing
	origin      protocol.Origin
	work        string // the queue that it must reach, with workKey
	workKey     string
	retried     amqp.Publishing
}

var failedAt = time.Date(2026, 3, 4, 5, 6, 7, 0, time.UTC)

const (
	order         = `{"order":7}`
	easyNetQType  = "EasyNetQ.SystemMessages.Error, EasyNetQ"
	symfonyStamp  = `X-Message-Stamp-Symfony\Component\Messenger\Stamp\`
	dotNetFailure = "System.Exception: no stock\r\n   at Shop.Handle() in Shop.cs:line 3"
)

func withHeaders(headers amqp.Table) amqp.Publishing {
	return amqp.Publishing{Headers: headers, Body: []byte(order)}
}

func died(queue, reason, exchange, key string) amqp.Table {
	return amqp.Table{
		"queue": queue, "reason": reason, "exchange": exchange, "routing-keys": []any{key},
		"count": int64(1), "time": failedAt,
	}
}

func recorded(convention, queue, text string, deaths int) protocol.Origin {
	return protocol.Origin{
		Convention: convention, Queue: queue, Reason: "failed", Error: text, Deaths: deaths, Time: protocol.At(failedAt),
	}
}

func routed(origin protocol.Origin, exchange, key string) protocol.Origin {
	origin.Exchange, origin.RoutingKey = exchange, key
	return origin
}

func formats() []format {
	return []format{{
		name: "Spring", source: "spring.errors", key: "error.placed", work: "spring", workKey: "placed",
		failed: withHeaders(amqp.Table{
			"x-original-exchange": "spring.shop", "x-original-routingKey": "placed", "retry-count": int64(2),
			"x-exception-message": "no stock", "x-exception-stacktrace": "at Shop.handle", "__TypeId__": "Order",
		}),
		origin: protocol.Origin{
			Convention: "spring", Exchange: "spring.shop", RoutingKey: "placed", Reason: "failed", Error: "no stock", Deaths: 3,
		},
		retried: withHeaders(amqp.Table{"__TypeId__": "Order"}),
	}, {
		name: "Spring by the default exchange", source: "direct.errors", key: "error.direct", work: "direct", workKey: "direct",
		failed:  withHeaders(amqp.Table{"x-original-exchange": "", "x-original-routingKey": "direct"}),
		origin:  protocol.Origin{Convention: "spring", Queue: "direct", RoutingKey: "direct", Reason: "failed", Deaths: 1},
		retried: withHeaders(amqp.Table{}),
	}, {
		name: "MassTransit fault", source: "faults", work: "submit order", workKey: "submit order",
		failed: withHeaders(amqp.Table{
			"MT-Reason": "fault", "MT-Fault-InputAddress": "rabbitmq://broker:5673/shop/submit%20order?durable=true",
			"MT-Fault-Message": "no stock", "MT-Fault-ExceptionType": "System.Exception", "MT-Fault-RetryCount": int32(4),
			"MT-Fault-Timestamp": "2026-03-04T05:06:07.0000000Z", "MT-Host-MachineName": "web", "MT-Redelivery-Count": int32(3),
			"MT-Fault-Address": "rabbitmq://broker/faults", "MT-Host-Info": "{}",
		}),
		origin:  recorded("masstransit", "submit order", "no stock", 5),
		retried: withHeaders(amqp.Table{"MT-Fault-Address": "rabbitmq://broker/faults", "MT-Host-Info": "{}"}),
	}, {
		name: "MassTransit skipped", source: "billing_skipped", work: "billing", workKey: "billing",
		failed:  withHeaders(amqp.Table{"MT-Reason": "dead-letter", "MT-Host-ProcessId": "7"}),
		origin:  protocol.Origin{Convention: "masstransit", Queue: "billing", Reason: "skipped", Deaths: 1},
		retried: withHeaders(amqp.Table{}),
	}, {
		name: "NServiceBus", source: "error", work: "Sales", workKey: "Sales",
		failed: withHeaders(amqp.Table{
			"NServiceBus.FailedQ": "Sales", "NServiceBus.MessageId": "m1", "NServiceBus.ExceptionInfo.Message": "no stock",
			"NServiceBus.ExceptionInfo.Data.Handler type": "Shop", "NServiceBus.TimeOfFailure": "2026-03-04 05:06:07:000000 Z",
			"NServiceBus.Retries": "3", "NServiceBus.Retries.Timestamp": "then",
			"x-death": []any{died("nsb.v2.delay-level-03", "expired", "nsb.v2.delay-level-03", "0.1.Sales")},
		}),
		origin:  recorded("nservicebus", "Sales", "no stock", 4),
		retried: withHeaders(amqp.Table{"NServiceBus.MessageId": "m1"}),
	}, {
		name: "Rebus", source: "rebus.error", key: "rebus.error", work: "rebus", workKey: "rebus",
		failed: withHeaders(amqp.Table{
			"rbs2-msg-id": "m1", "rbs2-source-queue": "rebus", "rbs2-error-details": dotNetFailure,
			"rbs2-delivery-count": "6", "rbs2-defer-count": "3",
		}),
		origin:  protocol.Origin{Convention: "rebus", Queue: "rebus", Reason: "failed", Error: "System.Exception: no stock", Deaths: 6},
		retried: withHeaders(amqp.Table{"rbs2-msg-id": "m1"}),
	}, {
		name: "Wolverine", source: "wolverine-dead-letter-queue", work: "wolverine", workKey: "wolverine",
		failed: withHeaders(amqp.Table{
			"exception-type": "System.Exception", "exception-message": "no stock", "exception-stack": "at Shop",
			"failed-at": "1772600767000", "original-destination": "rabbitmq://queue/wolverine", "failure-group": "g",
			"attempts": "3", "deliver-by": "2999-01-01 00:00:00:000000 Z",
		}),
		origin:  recorded("wolverine", "wolverine", "no stock", 3),
		retried: withHeaders(amqp.Table{"deliver-by": "2999-01-01 00:00:00:000000 Z"}),
	}, {
		name: "EasyNetQ", source: "EasyNetQ_Default_Error_Queue", key: "eu", work: "Order_billing", workKey: "eu",
		failed: amqp.Publishing{Type: easyNetQType, DeliveryMode: 2, Body: []byte(`{"RoutingKey":"eu","Exchange":"Order",
			"Queue":"Order_billing","Exception":"no stock\n   at Shop","Message":"{\"order\":7}","DateTime":"2026-03-04T05:06:07Z",
			"BasicProperties":{"Type":"Shop.Order, Shop","CorrelationId":"c1","DeliveryMode":2,"Priority":3,"Timestamp":1772600767,
			"Expiration":"00:00:01","UserId":"admin","Headers":{
			"null":{"Type":1,"Value":null},"bool":{"Type":2,"Value":true},"u8":{"Type":3,"Value":200},"i8":{"Type":4,"Value":-1},
			"i16":{"Type":5,"Value":2},"i32":{"Type":6,"Value":3},"u32":{"Type":7,"Value":4},"i64":{"Type":8,"Value":9007199254740993},
			"f32":{"Type":9,"Value":0.5},"f64":{"Type":10,"Value":2},"decimal":{"Type":11,"Value":-12.34},
			"time":{"Type":12,"Value":1772600767},"string":{"Type":13,"Value":"a"},"bytes":{"Type":14,"Value":"Yg=="},
			"list":{"Type":15,"Value":[{"Type":6,"Value":1}]},"table":{"Type":16,"Value":{"k":{"Type":13,"Value":"v"}}},
			"binary":{"Type":17,"Value":"/w=="},"CC":{"Type":15,"Value":[{"Type":13,"Value":"other"}]}}}}`)},
		origin: routed(recorded("easynetq", "Order_billing", "no stock", 1), "Order", "eu"),
		retried: amqp.Publishing{
			Type: "Shop.Order, Shop", CorrelationId: "c1", DeliveryMode: 2, Priority: 3, Timestamp: failedAt, Body: []byte(order),
			Headers: amqp.Table{
				"null": nil, "bool": true, "u8": uint8(200), "i8": int8(-1), "i16": int16(2), "i32": int32(3), "u32": uint32(4),
				"i64": int64(9007199254740993), "f32": float32(0.5), "f64": 2.0, "decimal": amqp.Decimal{Scale: 2, Value: -1234},
				"time": failedAt, "string": "a", "bytes": "b", "list": []any{int32(1)}, "table": amqp.Table{"k": "v"},
				"binary": []byte{0xff},
			},
		},
	}, {
		name: "EasyNetQ without a queue, in base64", source: "old.errors", work: "old", workKey: "",
		failed: amqp.Publishing{Type: "EasyNetQ.SystemMessages.Error:EasyNetQ", Body: []byte(`{"RoutingKey":"","Exchange":"Old",
			"Exception":"no stock","Message":"eyJvcmRlciI6N30=","DateTime":"2026-03-04T05:06:07Z","BasicProperties":{"ContentType":null,
			"Type":"Old:Shop","TypePresent":true,"Timestamp":0,"Expiration":null,"Headers":{"tenant":"a"},"HeadersPresent":true}}`)},
		origin:  routed(recorded("easynetq", "", "no stock", 1), "Old", ""),
		retried: amqp.Publishing{Type: "Old:Shop", Body: []byte(order), Headers: amqp.Table{"tenant": "a"}},
	}, {
		name: "Sneakers", source: "all-error", key: "mail.send", work: "mailer", workKey: "mail.send",
		failed: withHeaders(amqp.Table{"retry_info": `[{"error":"boom","error_message":"no stock","num_attempts":6,
			"failed_at":"2026-03-04T06:06:07+01:00","properties":{"content_type":"application/json","delivery_mode":2,"message_id":"m1",
			"user_id":"admin","expiration":"0","timestamp":"2026-03-04 06:06:07 +0100","headers":{"tenant":7,"BCC":["other"],
			"x-warrener-job":"forged","x-first-death-queue":"mailer","x-death":[
			{"count":5,"reason":"expired","queue":"mailer-retry","exchange":"mailer-retry","routing-keys":["mail.send"]},
			{"count":5,"reason":"rejected","queue":"mailer","exchange":"sneakers","routing-keys":["mail.send"]}]}}},["error","older"]]`}),
		origin: routed(recorded("sneakers", "mailer", "no stock", 6), "sneakers", "mail.send"),
		retried: amqp.Publishing{
			ContentType: "application/json", DeliveryMode: 2, MessageId: "m1", Timestamp: failedAt, Body: []byte(order),
			Headers: amqp.Table{"tenant": int64(7)},
		},
	}, {
		name: "Sneakers with the record as body", source: "sms-error", key: "sms.send", work: "sms", workKey: "sms.send",
		failed: amqp.Publishing{
			Body: []byte(`{"error":"reject","num_attempts":6,"failed_at":"2026-03-04T05:06:07Z","payload":"eyJvcmRl\nciI6N30=\n"}`),
		},
		origin:  routed(recorded("sneakers", "sms", "reject", 6), "sms-retry-requeue", "sms.send"),
		retried: withHeaders(amqp.Table{}),
	}, {
		name: "Watermill with a topic exchange", source: "events", key: "poison", work: "watermill", workKey: "placed",
		failed: withHeaders(amqp.Table{
			"_watermill_message_uuid": "m1", "topic_poisoned": "placed", "reason_poisoned": "no stock",
			"handler_poisoned": "h", "subscriber_poisoned": "s", "_watermill_requeuer_retries": "1",
		}),
		origin: protocol.Origin{
			Convention: "watermill", Exchange: "events", RoutingKey: "placed", Reason: "failed", Error: "no stock", Deaths: 2,
		},
		retried: withHeaders(amqp.Table{"_watermill_message_uuid": "m1"}),
	}, {
		name: "Symfony", source: "failed", key: "messages", work: "messages", workKey: "messages",
		failed: withHeaders(amqp.Table{
			"type": `App\Order`, symfonyStamp + "BusNameStamp": `[{"busName":"default"}]`,
			symfonyStamp + "SentToFailureTransportStamp": `[{"originalReceiverName":"async"}]`,
			symfonyStamp + "DelayStamp":                  `[{"delay":0}]`,
			symfonyStamp + "ErrorDetailsStamp":           `[{"exceptionMessage":"older"},{"exceptionMessage":"no stock"}]`,
			symfonyStamp + "RedeliveryStamp":             `[{"retryCount":3},{"retryCount":0,"redeliveredAt":"2026-03-04T05:06:07+00:00"}]`,
		}),
		origin:  recorded("symfony", "messages", "no stock", 4),
		retried: withHeaders(amqp.Table{"type": `App\Order`, symfonyStamp + "BusNameStamp": `[{"busName":"default"}]`}),
	}, {
		name: "rascal, forwarded", source: "rascal.errors", key: "placed", work: "rascal.work", workKey: "placed",
		failed: withHeaders(amqp.Table{"rascal": rascalRecord(amqp.Table{
			"rascal.work": amqp.Table{"republished": int8(2), "forwarded": int8(1)}, "earlier": amqp.Table{"forwarded": int8(1)},
		})}),
		origin: protocol.Origin{
			Convention: "rascal", Queue: "rascal.work", Exchange: "rascal.shop", RoutingKey: "placed", Reason: "failed", Error: "no stock", Deaths: 3,
		},
		retried: withHeaders(amqp.Table{"rascal": rascalRecord(amqp.Table{"earlier": amqp.Table{"forwarded": int8(1)}})}),
	},
		rejectedBy("laravel", withHeaders(amqp.Table{"laravel": amqp.Table{"attempts": int32(2)}}), "",
			withHeaders(amqp.Table{"laravel": amqp.Table{"attempts": int32(0)}})),
		rejectedBy("swarrot", withHeaders(amqp.Table{"swarrot_retry_attempts": int32(3)}), "", withHeaders(amqp.Table{})),
		rejectedBy("brighter", withHeaders(amqp.Table{"MessageType": "MT_EVENT", "HandledCount": int32(4)}), "",
			withHeaders(amqp.Table{"MessageType": "MT_EVENT", "HandledCount": int32(0)})),
		rejectedBy("dramatiq", dramatiqTask("20"), "ValueError: no stock", dramatiqTask("0")),
	}
}

func rascalRecord(recovery amqp.Table) amqp.Table {
	return amqp.Table{
		"originalQueue": "rascal.work", "originalExchange": "rascal.shop", "originalRoutingKey": "placed",
		"error": amqp.Table{"message": "no stock"}, "recovery": recovery,
	}
}

func dramatiqTask(retries string) amqp.Publishing {
	return amqp.Publishing{Headers: amqp.Table{}, Body: []byte(`{"queue_name":"dramatiq","actor_name":"ship","args":[1.0,9007199254740993],` +
		`"kwargs":{"options":{"retries":5}},"options":{"retries":` + retries + `,"traceback":"Traceback:\n  File\nValueError: no stock\n"}}`)}
}

// rejectedBy is the format of a framework that leaves the record of the failure to the broker.
func rejectedBy(convention string, failed amqp.Publishing, text string, retried amqp.Publishing) format {
	failed.Headers["x-death"] = []any{died(convention, "rejected", "", convention)}
	origin := routed(recorded(convention, convention, text, 1), "", convention)
	origin.Reason = "rejected"
	return format{
		name: convention, source: convention + ".errors", failed: failed, origin: origin, work: convention, workKey: convention, retried: retried,
	}
}

func (f format) delivery() *amqp.Delivery {
	return &amqp.Delivery{
		Exchange: f.source, RoutingKey: f.key, Headers: f.failed.Headers, Body: f.failed.Body,
		Type: f.failed.Type, DeliveryMode: f.failed.DeliveryMode,
	}
}
