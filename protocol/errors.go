package protocol

import (
	"errors"
	"fmt"
	"net/http"
)

// Reply types other than an error's status. Progress and Page are not final.
const (
	StatusProgress = http.StatusProcessing
	StatusOK       = http.StatusOK
	StatusAccepted = http.StatusAccepted
	StatusPage     = http.StatusPartialContent
)

// Code names a kind of failure. It is an error itself, so that
// errors.Is(err, CodeQueueBusy) works on both sides of the wire.
type Code string

// Every error code.
const (
	CodeBadRequest            Code = "bad_request"
	CodeUnknownMethod         Code = "unknown_method"
	CodeBadFilter             Code = "bad_filter"
	CodeUnauthenticated       Code = "unauthenticated"
	CodeForbidden             Code = "forbidden"
	CodeQueueNotFound         Code = "queue_not_found"
	CodeExchangeNotFound      Code = "exchange_not_found"
	CodeJobNotFound           Code = "job_not_found"
	CodeMessageNotFound       Code = "message_not_found"
	CodeTransportNotFound     Code = "transport_not_found"
	CodeRuleNotFound          Code = "rule_not_found"
	CodeChecksumMismatch      Code = "checksum_mismatch"
	CodeQueueBusy             Code = "queue_busy"
	CodeCancelled             Code = "cancelled"
	CodeBounced               Code = "bounced"
	CodeInterrupted           Code = "interrupted"
	CodePlanExpired           Code = "plan_expired"
	CodeCannotUndo            Code = "cannot_undo"
	CodeStale                 Code = "stale"
	CodeTooLarge              Code = "too_large"
	CodeUnroutable            Code = "unroutable"
	CodeDestinationFull       Code = "destination_full"
	CodeUnsupportedQueue      Code = "unsupported_queue"
	CodeOverloaded            Code = "overloaded"
	CodeInternal              Code = "internal"
	CodeManagementUnavailable Code = "management_unavailable"
	CodeBrokerUnavailable     Code = "broker_unavailable"
)

// CodeInfo documents a code.
type CodeInfo struct {
	Code    Code
	Status  int
	Meaning string
}

// Codes lists every code, by status.
var Codes = []CodeInfo{
	{CodeBadRequest, 400, "The body, a parameter or the target is wrong. Nothing ran."},
	{CodeUnknownMethod, 400, "The type property names no method."},
	{CodeBadFilter, 400, "A CEL expression does not compile."},
	{CodeUnauthenticated, 401, "The command has no user_id."},
	{CodeForbidden, 403, "The caller, or the agent, lacks a permission."},
	{CodeQueueNotFound, 404, "The queue or its vhost does not exist."},
	{CodeExchangeNotFound, 404, "The exchange does not exist."},
	{CodeJobNotFound, 404, "The journal has no such job."},
	{CodeMessageNotFound, 404, "No message has any of the checksums."},
	{CodeTransportNotFound, 404, "No Redis transport has that name."},
	{CodeRuleNotFound, 404, "The configuration file has no rule of that name."},
	{CodeChecksumMismatch, 409, "The head message is not the one given as first."},
	{CodeQueueBusy, 409, "Another operation kept the queue for too long."},
	{CodeCancelled, 409, "The job was cancelled."},
	{CodeBounced, 409, "A canary message failed again, or that could not be ruled out."},
	{CodeInterrupted, 409, "The agent stopped before the command was done. It does not resume."},
	{CodePlanExpired, 409, "The plan is more than 15 minutes old, or unknown. Nothing ran."},
	{CodeCannotUndo, 409, "The job is of a kind that cannot be undone, or its trash has expired."},
	{CodeStale, 409, "The command may have been held up past its lifetime, as by a broker alarm. Nothing ran."},
	{CodeTooLarge, 413, "A command or a reply is past a size limit."},
	{CodeUnroutable, 422, "The exchange routes a message to no queue."},
	{CodeDestinationFull, 422, "A destination is at its length limit."},
	{CodeUnsupportedQueue, 422, "The operation is not safe on this queue; the message says why."},
	{CodeOverloaded, 429, "The agent has no room now. Nothing ran; try again."},
	{CodeInternal, 500, "A fault in the agent."},
	{CodeManagementUnavailable, 502, "The management API did not answer."},
	{CodeBrokerUnavailable, 503, "A connection to RabbitMQ or Redis failed or stalled."},
}

func (c Code) Error() string { return string(c) }

// Status is the HTTP status that a reply with this code has as its type.
func (c Code) Status() int {
	for _, info := range Codes {
		if info.Code == c {
			return info.Status
		}
	}
	return http.StatusInternalServerError
}

// Error is a failure as a caller sees it. It never holds a secret or a message body.
// Its texts put the name of a parameter or a method in backquotes, as in `to_queue` and
// `jobs.list`, so that the command line can show its own flag or verb there.
type Error struct {
	Code    Code   `json:"code"`
	Message string `json:"message"`
	Hint    string `json:"hint" help:"What to try next; may be empty."`
	// Forceable lets a front end offer force without reading the hint.
	Forceable bool `json:"forceable,omitempty" help:"The same command with force would go ahead, at the cost that the message names."`
	// OffersPermanent does the same for permanent.
	OffersPermanent bool `json:"offers_permanent,omitempty" help:"The trash is what failed, so the same command with permanent would go ahead."`
}

// Errorf returns an Error with a formatted message.
func Errorf(code Code, format string, args ...any) *Error {
	return &Error{Code: code, Message: fmt.Sprintf(format, args...)}
}

// WithHint returns a copy of e that says what to try next.
func (e *Error) WithHint(format string, args ...any) *Error {
	hinted := *e
	hinted.Hint = fmt.Sprintf(format, args...)
	return &hinted
}

// UnlessForced returns a copy of e that is marked as a refusal which force overrides.
func (e *Error) UnlessForced() *Error {
	marked := *e
	marked.Forceable = true
	return &marked
}

func (e *Error) Error() string { return e.Message }

func (e *Error) Unwrap() error { return e.Code }

// AsError finds the Error in err's chain. Any other error is internal.
func AsError(err error) *Error {
	if known, ok := errors.AsType[*Error](err); ok {
		return known
	}
	return Errorf(CodeInternal, "%v", err)
}

// Failure is the body of an error reply. Result is set when work had begun.
type Failure[Res any] struct {
	Error  *Error `json:"error"`
	Result *Res   `json:"result,omitempty"`
}
