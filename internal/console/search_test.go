package console_test

import (
	"net/http"
	"testing"

	"github.com/warrener/warrener/internal/testenv"
)

func TestAChangeAfterASearchTouchesOnlyWhatWasFound(t *testing.T) {
	t.Parallel()
	env := testenv.New(t)
	v := visit(t, env)
	for _, link := range []string{".spread a.danger", ".group a.danger"} {
		queue := env.Queue("order 4711", "order 4712")
		found := v.get(v.queuePath(queue)).submit("search", " ORDER 4711 ").want(http.StatusOK, "1 message matching", "Delete matches")
		found.click(link).submit().finished("done")
		env.WantBodies(queue, "order 4712")
	}
}
