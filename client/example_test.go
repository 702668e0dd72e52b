package client_test

import (
	"context"
	"errors"
	"fmt"
	"log"

	"github.com/warrener/warrener/client"
	"github.com/warrener/warrener/protocol"
)

// Requeue the largest group of failures in a dead-letter queue.
func Example() {
	ctx := context.Background()
	config, err := client.ConfigFromEnv()
	if err != nil {
		log.Fatal(err)
	}
	c, err := client.Dial(ctx, config)
	if err != nil {
		log.Fatal(err)
	}
	defer c.Close()

	summary, err := client.Call(ctx, c, protocol.MessagesSummary, "orders.dlq", protocol.SummaryRequest{})
	if err != nil || len(summary.Groups) == 0 {
		fmt.Println("nothing to requeue:", err)
		return
	}
	request := protocol.RequeueRequest{Selection: protocol.Selection{Where: summary.Groups[0].Where}}
	request.DryRun = true
	dryRun, err := client.Call(ctx, c, protocol.MessagesRequeue, "orders.dlq", request)
	if err != nil {
		fmt.Println("the dry run failed:", err)
		return
	}
	fmt.Println("would reach", dryRun.Destinations)

	// With the plan, the real run takes only what the dry run found, and is safe to repeat.
	request.DryRun, request.Plan = false, dryRun.Plan
	counts, err := client.Call(ctx, c, protocol.MessagesRequeue, "orders.dlq", request)
	if errors.Is(err, protocol.CodeQueueBusy) {
		fmt.Println("someone else is working on it")
		return
	}
	fmt.Println("requeued", counts.Removed, "error:", err) // after an error, the counts say how far it got
}
