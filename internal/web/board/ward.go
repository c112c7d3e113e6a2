package board

import (
	"html/template"
	"net/http"
	"net/url"
	"strings"

	"github.com/vigil-health/vigil/internal/web"
)

// boardPage is a board without its rows, which every screen shares.
type boardPage struct {
	// Ward is empty on a board of several.
	Ward string
	// Stream is the query at which the board follows changes, from Version on.
	Stream, Version string
	Overview        template.HTML
}

func (b *Board) wardRoutes() {
	b.boardRoute("GET /{$}", web.Clinical, wardBoard)
	b.boardRoute("GET /mine", web.Clinical, myBoard)
	b.boardRoute("GET /wall", watchers, wallBoard)
}

func (b *Board) boardRoute(pattern string, roles web.Roles, shows kind) {
	b.Router.Handle(pattern, roles, b.refuse, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if err := b.showBoard(w, r, shows); err != nil {
			b.refuse(w, r, err)
		}
	}))
}

// showBoard writes nothing if it fails.
func (b *Board) showBoard(w http.ResponseWriter, r *http.Request, shows kind) error {
	watched, err := b.scopeOf(r, shows)
	if err != nil {
		return err
	}
	feed := b.watcher.join(watched)
	defer b.watcher.leave(feed)
	latest, err := b.watcher.catchUp(r.Context(), feed)
	if err != nil {
		return err
	}
	board := latest.picture
	content := boardPage{
		Ward: watched.ward, Version: board.version,
		Stream:   url.Values{"board": {string(shows)}, "ward": {watched.ward}}.Encode(),
		Overview: template.HTML(board.overview), //nolint:gosec // A template wrote it.
	}
	html, err := layOut(b, shows.page(), view[boardPage]{b.frameOf(r), content})
	if err != nil {
		return err
	}
	if err := b.viewings.audit(r.Context(), boardRead, board.subjects); err != nil {
		return err
	}
	rowsAt := strings.Index(html, "</tbody>")
	setPageHeaders(w)
	body := newBody(w, r)
	defer body.close()
	_ = body.send(pack(html[:rowsAt]), board.table(), pack(html[rowsAt:])) // the browser has gone
	return nil
}
