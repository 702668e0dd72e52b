package filter

import (
	"bytes"
	"net/http"
	"slices"
	"strconv"
	"strings"
)

// The words, in lower case, after which a number says what went wrong and not to whom.
var (
	// codeWords name any short number as a code.
	codeWords = []string{"errno", "sqlstate", "ora", "errorcode", "exitcode", "statuscode"}
	// codeOwners do so with "code", "status" or "state" after them. A bare "code" may be a postcode.
	codeOwners = []string{"error", "exit", "status", "response", "reply", "result", "return", "sql", "rpc"}
	// statusWords come before an HTTP status.
	statusWords = []string{"http", "https", "status", "code", "httperror", "httpstatus", "success"}
	// looseStatusWords come before an HTTP status or a count, as in "got 503" and "got 503 rows".
	looseStatusWords = []string{"error", "returned", "responded", "response", "answered", "got", "received", "with"}
	afterLooseStatus = []string{"", "for", "from", "on", "at", "when", "while", "after", "during", "error", "response", "status"}
)

const maxCodeDigits = 5

// isErrorCode tells the 404 of "HTTP 404" and "404 Not Found" from that of "order 404 not found".
// done is the pattern up to the gap before word, and rest is the text after word.
func isErrorCode(done []byte, gap, word, rest string) bool {
	if len(word) > maxCodeDigits || !isDigit(word[0]) || len(rest) > 1 && strings.IndexByte(".:-/", rest[0]) >= 0 && isDigit(rest[1]) {
		return false
	}
	// A version stands between the word and the code in "HTTP/1.1 503".
	if gap == " " {
		done = bytes.TrimSuffix(done, []byte{'/', mask})
	}
	previous, done := lastWord(done)
	if strings.Contains(gap, ",") {
		previous = nil
	}
	owner, _ := lastWord(bytes.TrimRight(done, " _-"))
	if isOneOf(previous, codeWords) || isOneOf(previous, []string{"code", "status", "state"}) && isOneOf(owner, codeOwners) {
		return true
	}
	if len(word) != len("404") {
		return false
	}
	status, _ := strconv.Atoi(word)
	answers := strings.Contains(gap, "->") || strings.Contains(gap, "=>") // as in "GET /orders -> 503"
	phrase := http.StatusText(status)
	next, _ := cutWord(strings.TrimPrefix(rest, " "))
	switch {
	case isOneOf(previous, statusWords):
		return status >= http.StatusContinue && status < 600
	case status < http.StatusBadRequest || phrase == "":
		return false
	case (answers || isOneOf(previous, looseStatusWords) || len(done)+len(previous) == 0) && isOneOf([]byte(next), afterLooseStatus):
		return true
	}
	return startsWithPhrase(rest, phrase) || startsWithPhrase(rest, "Client Error") || startsWithPhrase(rest, "Server Error")
}

func lastWord(text []byte) (word, before []byte) {
	start := len(text)
	for start > 0 && isWordByte(text[start-1]) {
		start--
	}
	return text[start:], text[:start]
}

func isOneOf(word []byte, words []string) bool {
	return slices.ContainsFunc(words, func(known string) bool { return len(known) == len(word) && strings.EqualFold(known, string(word)) })
}

// startsWithPhrase takes "Not Found" and "NOT_FOUND". In lower case those words are as likely to follow an id.
func startsWithPhrase(text, phrase string) bool {
	text = strings.TrimLeft(text, " :-(")
	return strings.HasPrefix(text, phrase) || strings.HasPrefix(text, strings.ToUpper(strings.ReplaceAll(phrase, " ", "_")))
}
