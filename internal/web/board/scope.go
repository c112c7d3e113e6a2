package board

import (
	"cmp"
	"net/http"
	"strings"

	"github.com/google/uuid"

	"github.com/vigil-health/vigil/internal/paging/rota"
	"github.com/vigil-health/vigil/internal/platform/access"
	"github.com/vigil-health/vigil/internal/platform/people"
	"github.com/vigil-health/vigil/internal/platform/wards"
	"github.com/vigil-health/vigil/internal/problem"
	"github.com/vigil-health/vigil/internal/web"
)

// kind is a sort of page that follows changes, by the name of its template.
type kind string

const (
	wardBoard kind = "ward"
	// wallBoard carries no names.
	wallBoard kind = "wall"
	myBoard   kind = "mine"
	// oneStay is only told that something changed.
	oneStay kind = "stay"
)

func (k kind) page() string { return string(k) + ".html" }

// scope is what a screen watches. Screens with equal scopes are sent the same bytes.
type scope struct {
	kind kind
	area
	person watchingPerson
	stay   uuid.UUID
}

// watchingPerson is whose own patients are shown. They are known as access.ReadReach knows whoever is paged.
type watchingPerson struct {
	id                    uuid.UUID
	name, username, email string
}

func (p watchingPerson) is(holder rota.Contact) bool {
	return holder.ID == p.id || p.email != "" && strings.EqualFold(holder.Email, p.email)
}

// isPaged takes one of the marks that a stay's stamp has of each page.
func (p watchingPerson) isPaged(mark string) bool {
	kind, value, _ := strings.Cut(mark, " ")
	own := map[string]string{"person": p.id.String(), "email": p.email, "name": p.username}
	return value != "" && strings.EqualFold(value, own[kind])
}

func (b *Board) personOf(r *http.Request) (watchingPerson, error) {
	by := web.Principal(r.Context())
	watching := watchingPerson{name: by.Name, username: by.Username, email: by.Email}
	if !by.IsPerson() {
		return watching, nil
	}
	person, err := people.Recognise(r.Context(), b.DB, by)
	watching.id = person.ID
	watching.name = person.Name
	return watching, err
}

func (b *Board) scopeOf(r *http.Request, shows kind) (scope, error) {
	watched := scope{kind: shows}
	// The watcher serves everyone, so it must not be given text that Postgres refuses.
	err := web.CheckQuery(r)
	if err != nil {
		return watched, err
	}
	reach := access.ReachOf(r.Context())
	watched.within = withinReach(reach)
	switch shows {
	case wardBoard, wallBoard:
		ward, err := wards.Find(r.Context(), b.DB, b.Policy.Current(), r.URL.Query().Get("ward"))
		if err != nil {
			return watched, err
		}
		watched.ward = ward.Name
		if ward.Name != "" {
			return watched, reach.CheckWard(ward.Name)
		}
	case myBoard:
		watched.person, err = b.personOf(r)
		return watched, err
	case oneStay:
		watched.stay, err = uuid.Parse(r.URL.Query().Get("stay"))
		if err != nil {
			return watched, problem.Invalid("stay", "is not the id of a stay")
		}
		return watched, reach.Check(r.Context(), b.DB, access.Stay, watched.stay)
	default:
		return watched, problem.Invalid("board", "must be %s, %s or %s", wardBoard, wallBoard, myBoard)
	}
	return watched, nil
}

// streamScope gives names only to a stream that asks for them, and may have them.
func (b *Board) streamScope(r *http.Request) (scope, error) {
	shows := cmp.Or(kind(r.URL.Query().Get("board")), wallBoard)
	if r.URL.Query().Get("stay") != "" {
		shows = oneStay
	}
	by := web.Principal(r.Context())
	if shows != wallBoard && !by.Is(web.Clinical...) {
		return scope{}, problem.Forbidden("the %s role may watch only a wall board", by.Role)
	}
	return b.scopeOf(r, shows)
}
