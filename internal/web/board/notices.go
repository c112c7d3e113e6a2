package board

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/clinical/triage"
	"github.com/vigil-health/vigil/internal/ops/canary"
	"github.com/vigil-health/vigil/internal/platform/wards"
	"github.com/vigil-health/vigil/internal/web/board/boarddb"
)

// mostReminders is how many unsigned summaries a board lists. It counts the rest.
const mostReminders = 3

// notices are the alerts about no stay.
type notices struct {
	// Late is true when what is shown may be out of date, and pages may not be going out.
	Late bool
	// Shadow is true when the ward's pages are recorded and not sent.
	Shadow bool
	// ForStaff are for clinical staff to answer, and ForOperator for whoever runs Vigil.
	ForStaff, ForOperator []boarddb.BoardNoticesRow
	MoreReminders         int64
}

// area is one ward or, without one, all that are within a limit.
type area struct {
	ward   string
	within within
}

// loadNotices gives an area's notices, and those that belong to no ward.
func (r reader) loadNotices(ctx context.Context, of area) (found notices, err error) {
	named, err := wards.Find(ctx, r.db, r.policy.Current(), of.ward)
	if err != nil {
		return found, err
	}
	query := boarddb.BoardNoticesParams{Spellings: named.Spellings(), MostReminders: mostReminders}
	if of.ward == "" && of.within.isLimited {
		query.Spellings = of.within.wards()
	}
	rows, err := boarddb.New(r.db).BoardNotices(ctx, query)
	if err != nil {
		return found, fmt.Errorf("read the notices: %w", err)
	}
	found.Shadow = r.policy.For(of.ward).Paging.InShadow(triage.ForWard)
	for _, row := range rows {
		found.Late = found.Late || row.Rule == canary.RuleLate
		found.MoreReminders = max(row.Reminders-mostReminders, 0)
		if row.UnsignedStay != nil {
			// The alert itself names nobody, since it travels in events and pages.
			row.Summary = fmt.Sprintf("The discharge summary of %s, MRN %s, is not signed.", cmp.Or(row.Name, "Name unknown"), row.MRN)
		}
		if triage.Audience(row.Audience) == triage.ForOperator {
			found.ForOperator = append(found.ForOperator, row)
		} else {
			found.ForStaff = append(found.ForStaff, row)
		}
	}
	return found, nil
}

// SilentFeeds are the only notices for staff that an operator may read: they say nothing of any patient.
func (n notices) SilentFeeds() (feeds []boarddb.BoardNoticesRow) {
	for _, notice := range n.ForStaff {
		if notice.Rule == clinical.RuleWardFeedSilent {
			feeds = append(feeds, notice)
		}
	}
	return feeds
}

// subjects are the stays that the reminders name, and the results for someone who is not admitted.
func (n notices) subjects() (named []subject) {
	for _, notice := range n.ForStaff {
		if notice.UnsignedStay != nil {
			named = append(named, subject{id: *notice.UnsignedStay})
		}
		if triage.Audience(notice.Audience) == triage.ForStrayResult {
			named = append(named, subject{id: notice.ID, isAlert: true})
		}
	}
	return named
}

// anonymous keeps only the words that are known to identify nobody.
func (n notices) anonymous() notices {
	n.ForStaff = slices.Clone(n.ForStaff)
	for i := range n.ForStaff {
		notice := &n.ForStaff[i]
		notice.UnsignedStay = nil
		notice.Name = ""
		notice.MRN = ""
		switch notice.Rule {
		case clinical.RuleWardFeedSilent:
		case clinical.RuleSummaryUnsigned:
			notice.Summary = "A discharge summary is not signed"
		default:
			notice.Summary = "There is a result for a patient who is not admitted: sign in to read it"
		}
	}
	return n
}
