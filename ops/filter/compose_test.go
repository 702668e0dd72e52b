package filter

import "testing"

func TestTellsFiltersFromPlainText(t *testing.T) {
	t.Parallel()
	for _, text := range []string{
		`body.id == 4711`, ` has(origin.time)`, `"x-error" in headers`, `size > 100`, `origin.queue = "a"`, `headers.x-error == "a"`,
		`text.contains("a"`, `!search("a")`, `orgin.queue == "a"`, `body.flag == true && size<`, `Body.id == 1`,
	} {
		if !IsFilter(text) {
			t.Errorf("%s is taken for plain text", text)
		}
	}
	for _, text := range []string{
		"", "4711", "timed out", "true", "body", "order.paid", "body.txt", `"id": 7`, `{"id":7}`, "<order>", "id=7", "dGVzdA==", "failed in orders",
		"Shop.charge(Shop.java:12)", "https://shop.example/?a=1", "size limit (10) exceeded", "can't connect",
	} {
		if IsFilter(text) {
			t.Errorf("%s is taken for a filter", text)
		}
	}
}
