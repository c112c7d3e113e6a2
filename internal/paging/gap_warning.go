package paging

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/monitor/alerts"
	"github.com/vigil-health/vigil/internal/paging/pagingdb"
	"github.com/vigil-health/vigil/internal/paging/rota"
	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/platform/ticker"
)

// RuleRotaGap is the operator's alert that the rota has a gap in the coming week.
const RuleRotaGap clinical.Rule = "rota_gap"

const (
	gapCheckEvery = 15 * time.Minute
	// A gap that is further off than a day waits for office hours, and for a day's quiet.
	soon                      = 24 * time.Hour
	quietBetweenWarnings      = 20 * time.Hour
	officeOpens, officeCloses = 9, 17
	mostGapsNamed             = 5
)

// vacancies has the hours of the week in which each post is vacant. A gap that recurs is then news only once.
type vacancies map[string][]int

func vacanciesOf(gaps []rota.ComingGap, zone *time.Location, until time.Time) vacancies {
	found := vacancies{}
	for _, gap := range gaps {
		places := gap.Wards
		if len(places) == 0 {
			places = []string{""}
		}
		for at := gap.StartsAt; at.Before(gap.EndsAt) && at.Before(until); at = at.Truncate(gapCheckEvery).Add(gapCheckEvery) {
			local := at.In(zone)
			hour := int(local.Weekday())*24 + local.Hour()
			for _, ward := range places {
				post := string(gap.Role) + "/" + ward
				if !slices.Contains(found[post], hour) {
					found[post] = append(found[post], hour)
				}
			}
		}
	}
	return found
}

// has takes a role that is vacant on every ward to be so on each.
func (v vacancies) has(post string, hour int) bool {
	for known, hours := range v {
		covers := known == post || strings.HasSuffix(known, "/") && strings.HasPrefix(post, known)
		if covers && slices.Contains(hours, hour) {
			return true
		}
	}
	return false
}

// split gives those that are known, and whether there are others.
func (v vacancies) split(known vacancies) (old vacancies, hasNews bool) {
	old = vacancies{}
	for post, hours := range v {
		for _, hour := range hours {
			if slices.Contains(known[post], hour) || known.has(post, hour) {
				old[post] = append(old[post], hour)
			} else {
				hasNews = true
			}
		}
	}
	return old, hasNews
}

// WatchRota waits before its first look, since a new hospital's rota is still being written.
func (s Service) WatchRota(ctx context.Context, database *postgres.DB) {
	if ticker.Sleep(ctx, gapCheckEvery) {
		ticker.Every(ctx, "look for gaps in the rota", gapCheckEvery, func(ctx context.Context) error { return s.WarnOfGaps(ctx, database, postgres.Now()) })
	}
}

// WarnOfGaps pages the operator about the coming week's gaps if any is news, and ends that alert when there are none.
func (s Service) WarnOfGaps(ctx context.Context, database *postgres.DB, now time.Time) error {
	// The row stays locked while the operator is told, so that one process does it.
	return database.InTx(ctx, func(tx *postgres.Tx) error {
		last, err := pagingdb.New(tx).LockRotaWarnings(ctx)
		if err != nil {
			return fmt.Errorf("read which gaps are known: %w", err)
		}
		var told vacancies
		if err := json.Unmarshal(last.Told, &told); err != nil {
			return fmt.Errorf("read which gaps are known: %w", err)
		}
		gaps, err := rota.Rota{Policy: s.Policy}.ComingGaps(ctx, tx, now)
		if err != nil {
			return err
		}
		zone := s.Policy.Current().TimeZone.Location
		coming := vacanciesOf(gaps, zone, now.AddDate(1, 0, 0))
		stillKnown, hasNews := coming.split(told)
		_, isPressing := vacanciesOf(gaps, zone, now.Add(soon)).split(told)
		hour := now.In(zone).Hour()
		isGoodTime := officeOpens <= hour && hour < officeCloses && now.Sub(last.ToldAt) >= quietBetweenWarnings
		switch {
		case len(gaps) == 0:
			err = alerts.TellOperator(ctx, database, s.Policy, clinical.Finding{Rule: RuleRotaGap})
		case isPressing, hasNews && isGoodTime:
			err = alerts.TellOperator(ctx, database, s.Policy, gapFinding(gaps, told, zone))
			stillKnown = coming
			last.ToldAt = now
		}
		if err != nil {
			return err
		}
		last.Told, err = json.Marshal(stillKnown)
		if err != nil {
			return err
		}
		return pagingdb.New(tx).SaveRotaWarnings(ctx, pagingdb.SaveRotaWarningsParams(last))
	})
}

// gapFinding names only the gaps that are news.
func gapFinding(gaps []rota.ComingGap, told vacancies, zone *time.Location) clinical.Finding {
	const layout = "Mon 2 Jan 15:04"
	var named []string
	for _, gap := range gaps {
		if _, isNews := vacanciesOf([]rota.ComingGap{gap}, zone, gap.EndsAt).split(told); isNews && len(named) < mostGapsNamed {
			named = append(named, fmt.Sprintf("%s on %.100s from %s to %s", gap.Role, gap.Where(), gap.StartsAt.In(zone).Format(layout), gap.EndsAt.In(zone).Format(layout)))
		}
	}
	return clinical.Finding{
		Rule: RuleRotaGap, Severity: clinical.Urgent, AlwaysNews: true,
		Summary:  fmt.Sprintf("The rota has no %s (gaps in the coming week: %d)", strings.Join(named, "; no "), len(gaps)),
		Response: "Tell whoever keeps the rota. The board lists every gap under On call. Until one is filled, pages skip that role.",
	}
}
