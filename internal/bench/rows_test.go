//go:build bench

package bench

import (
	"net/http"
	"slices"
	"time"

	"github.com/warrener/warrener/internal/testenv"
	"github.com/warrener/warrener/protocol"
)

// contender is a trial that still lacks its load.
type contender func(load) trial

func named(name string, run func(*rig)) contender {
	return func(l load) trial { return trial{name, run, l} }
}

func versus(work, baseline contender, l load) row { return row{work: work(l), baseline: baseline(l)} }

func (r row) reach(floor, goal float64) row {
	r.floor, r.goal = floor, goal
	return r
}

func (r row) once() row {
	r.single = true
	return r
}

func classic(messages int) load { return stocked(testenv.Classic, messages) }

var queueTypes = []string{testenv.Classic, testenv.Quorum}

// targets are the main rows, which take under five minutes.
func targets() (rows []row) {
	for _, kind := range queueTypes {
		deep, usual := stocked(kind, 100_000), stocked(kind, 30_000)
		rows = append(rows,
			versus(move, barePipeline, deep).reach(0.95, 1.1),
			versus(move, shovel, deep).reach(0.75, 1.1),
			versus(move, oneAtATime, usual).once(),
			versus(moveHalf, move, usual).reach(0.8, 0.95).once(),
			versus(moveWithPlan, move, usual).reach(0.8, 0.95).once(),
			versus(moveToBroker, move, usual).reach(0.8, 0.95).once(),
			versus(deleteToTrash, move, usual).reach(0.8, 0.95).once(),
			row{work: move(usual.overAMQP10()), baseline: move(usual)}.reach(0.3, 0.6).once(),
			versus(requeue, barePipeline, usual.deadFrom(1)).reach(0.9, 1).once())
	}
	large := classic(1500).sized(64 << 10)
	return append(rows,
		versus(listTen, httpGetTen, classic(10)).reach(0.6, 1).once(),
		versus(fileSummary, cliSummary, classic(40_000)).reach(4, 10).once(),
		versus(consoleSearch, consoleReading, classic(50_000)).reach(10, 30).once(),
		versus(cliExport, move, large).reach(0.4, 0.8).once(),
		versus(cliImport, move, large).reach(0.4, 0.8).once(),
		versus(shipItems, barePublisher(1), classic(20_000)).once(),
		versus(shipItems, barePublisher(1), large).reach(0.5, 0.8).once(),
		versus(shipLines, barePublisher(linesChunk), classic(100_000)).reach(0.5, 0.8).once())
}

// matrix varies one factor at a time, and times each row once.
func matrix() (rows []row) {
	for _, kind := range queueTypes {
		of := func(messages int) load { return stocked(kind, messages) }
		rows = append(rows,
			row{work: move(of(1_000_000)), baseline: move(of(100_000))}.reach(1.5, 1.1),
			row{work: listTen(of(1_000_000)), baseline: listTen(of(10))},
			row{work: moveHalf(of(200_000)), baseline: move(of(100_000))},
			versus(move, networkShovel, of(100_000)),
			versus(move, localShovel, of(100_000)),
			versus(move, barePipeline, of(10)),
			versus(move, barePipeline, of(10_000)),
			versus(move, shovel, of(30_000).sized(100)),
			versus(move, shovel, of(4000).sized(64<<10)),
			versus(move, shovel, of(64).sized(4<<20)),
			versus(move, barePipeline, of(4000).sized(64<<10)),
			versus(move, barePipeline, of(64).sized(4<<20)),
			versus(move, barePipeline, of(10_000).sized(mixedSizes)),
			versus(moveToLimited, move, of(30_000)),
			versus(moveMost, move, of(30_000)),
			versus(copyAll, move, of(30_000)),
			versus(rotatingSummary, move, of(100_000)),
			versus(summary, bareRead, of(10_000)),
			versus(undoDelete, move, of(30_000)),
			versus(requeue, barePipeline, of(100_000).deadFrom(1)).reach(0.9, 1))
	}
	dead := classic(10_000).deadFrom(1).withHistory()
	for _, sized := range []load{classic(30_000).sized(100), classic(1000).sized(64 << 10), classic(24).sized(4 << 20)} {
		rows = append(rows,
			versus(export, bareRead, sized),
			versus(export, bareRead, sized.inMsgpack()),
			versus(publish, barePublisher(1), sized),
			versus(publish, barePublisher(1), sized.inMsgpack()),
			versus(cliExport, bareRead, sized),
			versus(cliImport, barePublisher(1), sized),
			versus(directExport, move, sized),
			versus(directImport, move, sized),
			versus(shipItems, barePublisher(1), sized))
	}
	rows = append(rows,
		versus(bareRelay(1), barePublisher(1), classic(1500).sized(64<<10)),
		versus(bareRelay(linesChunk), barePublisher(linesChunk), classic(100_000)),
		versus(summary, httpGetAll, classic(10_000)),
		versus(search, summary, classic(10_000)),
		versus(moveWithPatch, move, classic(30_000)),
		versus(directMove, move, classic(30_000)),
		versus(moveByTopic, move, classic(30_000)),
		versus(moveToDeadLettering, move, classic(30_000)),
		versus(moveWatchingDepth, move, classic(30_000)),
		versus(moveWithGet, move, classic(30_000)),
		versus(moveAsOtherUser, move, classic(30_000)),
		versus(moveByChecksums, move, classic(30_000)),
		versus(cliWalk(0, 1, "move", source, "--all", "--to-queue", target, "--yes"), move, classic(30_000)),
		versus(purge, barePurge, classic(30_000)),
		versus(deleteByFilter, bareDrain, classic(10_000)),
		versus(summary, bareRead, dead),
		versus(cliSummary, summary, dead),
		versus(fileSummary, cliSummary, dead),
		versus(export, bareRead, dead),
		versus(export, bareRead, dead.inMsgpack()),
		versus(cliExport, bareRead, dead),
		versus(consoleReading, summary, dead),
		versus(consoleSearch, consoleReading, dead),
		versus(requeue, barePipeline, dead),
		versus(requeue, oneAtATime, dead),
		versus(requeue, barePipeline, dead.inMsgpack()),
		row{work: requeue(dead.deadFrom(200)), baseline: requeue(dead)},
		versus(publish, barePublisher(1), classic(10_000)),
		versus(publish, barePublisher(1), classic(10_000).inMsgpack()),
		versus(cliImport, barePublisher(1), classic(10_000)),
		versus(listTen, httpGetTen, classic(10).inMsgpack()),
		versus(cli("list", source), cli("version"), classic(10)),
		versus(cli("ping"), cli("version"), load{}))
	rows = slices.Concat(rows, smallCalls(), surroundings())
	for i := range rows {
		rows[i].single = true
	}
	return rows
}

// smallCalls are the methods that read no messages.
func smallCalls() []row {
	const key = "order.created"
	listing, none, bindings := protocol.ListingRequest{}, protocol.Scope{}, "/exchanges/VHOST/amq.topic/bindings/source"
	return []row{
		versus(ping, bareEcho, load{}),
		versus(ping, bareEcho, load{msgpack: true}),
		versus(repeats(protocol.Describe, "", none), ping, load{}),
		versus(repeats(protocol.QueuesList, "", protocol.QueuesRequest{}), directGet("/queues/VHOST"), load{}),
		versus(repeats(protocol.ExchangesList, "", listing), directGet("/exchanges/VHOST"), load{}),
		versus(repeats(protocol.BindingsList, "amq.topic", listing), directGet(bindings), load{}),
		versus(repeats(protocol.RoutesExplain, "amq.topic", protocol.ExplainRequest{RoutingKey: key}), directGet(bindings), load{}),
		versus(repeats(protocol.JobsList, "", protocol.JobsRequest{}), ping, load{}),
		versus(jobsGet, ping, load{}),
		versus(startAndCancel, ping, load{}),
		versus(shipStatus, ping, load{}),
		versus(pauseAndResume, ping, load{}),
		versus(passedOn(overview), direct(overview), load{}),
		versus(passedOn(declareBindDelete...), direct(declareBindDelete...), load{}),
		versus(consoleQueues, directGet("/queues/VHOST"), load{}),
	}
}

var (
	overview          = request{http.MethodGet, "/overview", ""}
	declareBindDelete = []request{
		{http.MethodPut, "/exchanges/VHOST/passing", `{"type":"fanout"}`},
		{http.MethodPost, "/bindings/VHOST/e/amq.fanout/e/passing", `{}`},
		{http.MethodDelete, "/exchanges/VHOST/passing", ""},
	}
)

// surroundings are many callers, and a broker that is distant, deep or crowded. The crowd stays, so it comes last.
func surroundings() []row {
	far := func(l load) load { l.roundTrip = 5 * time.Millisecond; return l }
	crowded := func(l load) load { l.crowd = 10_000 / *shrink; return l }
	dead := classic(10_000).deadFrom(200).withHistory()
	amid := func(work contender, l load) row { return row{work: work(crowded(l)), baseline: work(l)} }
	return []row{
		versus(ping, bareEcho, load{callers: 64}),
		versus(passedOn(overview), direct(overview), load{callers: 64}),
		versus(listOwnQueues, httpGetOwnQueues, load{stock: classic(10).stock, callers: 64}),
		versus(ping, bareEcho, far(load{})),
		versus(listTen, httpGetTen, far(classic(10))),
		versus(summary, bareRead, far(classic(10_000))),
		versus(export, bareRead, far(classic(10_000))),
		versus(move, barePipeline, far(classic(10))),
		versus(move, barePipeline, far(classic(30_000))),
		versus(moveHalf, move, far(classic(30_000))),
		{work: requeue(far(dead)), baseline: requeue(dead)},
		{work: barePipeline(stocked(testenv.Quorum, 1_000_000)), baseline: barePipeline(stocked(testenv.Quorum, 100_000))},
		{work: moveHalf(classic(1_000_000)), baseline: move(classic(1_000_000))},
		amid(listTen, classic(10)),
		amid(requeue, dead),
		versus(repeats(protocol.QueuesList, "", protocol.QueuesRequest{}), directGet("/queues/VHOST?page=1&page_size=500"), crowded(load{})),
		versus(consoleQueues, directGet("/queues/VHOST?page=1&page_size=500"), crowded(load{})),
	}
}
