package board

import (
	"context"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/google/uuid"

	"github.com/vigil-health/vigil/internal/platform/access"
	"github.com/vigil-health/vigil/internal/platform/access/accessdb"
	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/problem"
	"github.com/vigil-health/vigil/internal/web"
	"github.com/vigil-health/vigil/internal/web/api"
)

// emergencyTerms are stated wherever a chart can be opened.
type emergencyTerms struct{}

func (emergencyTerms) Hours() float64 { return access.EmergencyLasts.Hours() }

type emergencyPage struct {
	emergencyTerms
	Searched, More bool
	Found          []candidate
	// Mistake is why the search could not be made.
	Mistake string
	Open    []api.EmergencyAccess
}

type candidate struct {
	api.Candidate
	// InReach is true if the chart needs no reason.
	InReach bool
}

// outsidePage stands in for a chart that is beyond the viewer's limit.
type outsidePage struct {
	emergencyTerms
	Stay uuid.UUID
	// FollowsSaving is true of the page that a bedside form leads to.
	FollowsSaving bool
}

func (b *Board) emergencyRoutes() {
	page(b, "GET /emergency", web.Clinical, "emergency", b.loadEmergency)
	page(b, "GET /emergency/review", web.AdminOnly, "emergency-review", b.loadReview)
}

func (b *Board) loadEmergency(r *http.Request) (emergencyPage, error) {
	ctx := r.Context()
	by := web.Principal(ctx)
	own, err := api.OwnEmergencies(ctx, b.DB, by, web.ListParams{Limit: longList})
	shown := emergencyPage{Open: own.Items}
	asked := r.URL.Query()
	if err != nil || len(asked) == 0 {
		return shown, err
	}
	clues := access.Clues{Text: asked.Get("q"), Ward: asked.Get("ward"), Bed: asked.Get("bed")}
	found, err := api.FindCandidates(ctx, b.DB, b.Policy.Current(), by, clues)
	if problem.Is(err, problem.KindInvalid) {
		shown.Mistake = web.Explain(ctx, err).Cause
		return shown, nil
	}
	shown.Searched = true
	shown.More = found.More
	for _, item := range found.Items {
		shown.Found = append(shown.Found, candidate{item, access.ReachOf(ctx).Has(item.EncounterID, item.Ward)})
	}
	return shown, err
}

func (b *Board) loadReview(r *http.Request) (web.List[api.EmergencyAccess], error) {
	query := api.EmergencyQuery{ListParams: listParams(r, shortList), Reviewed: strconv.FormatBool(r.URL.Query().Get("reviewed") == "true")}
	return api.ListEmergencies(r.Context(), b.DB, web.Principal(r.Context()), query)
}

// loadEmergencyEnd is nil unless the viewer has opened a patient's chart in an emergency.
func (b *Board) loadEmergencyEnd(ctx context.Context, patient uuid.UUID) (*time.Time, error) {
	by := web.Principal(ctx)
	if by.Limit == nil {
		return nil, nil
	}
	query := accessdb.ListEmergenciesParams{Before: uuid.Max, InUseBy: by.Name, Identity: string(by.Identity), Now: postgres.Now(), RowLimit: wholeList}
	rows, err := accessdb.New(postgres.ByValue(b.DB)).ListEmergencies(ctx, query)
	if err != nil {
		return nil, fmt.Errorf("read the viewer's emergency access: %w", err)
	}
	for _, row := range rows {
		if row.PatientID == patient {
			return &row.AccessGrant.EndsAt, nil
		}
	}
	return nil, nil
}

func (b *Board) showOutside(w http.ResponseWriter, r *http.Request) error {
	stay, _ := uuid.Parse(r.PathValue("id")) // the API says that there is no such stay
	return render(b, w, r, http.StatusForbidden, "outside", outsidePage{Stay: stay, FollowsSaving: strings.HasSuffix(r.URL.Path, "/result")})
}
