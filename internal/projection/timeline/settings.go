package timeline

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/google/uuid"

	"github.com/vigil-health/vigil/internal/chart/chartdb"
	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/projection/timeline/timelinedb"
)

const (
	settingsChanged = "encounter.settings_changed"
	backOnTheWard   = "back on the ward"
)

// settingsChange is the settings on either side of an order.
type settingsChange struct{ before, after clinical.Settings }

func changesSettings(row timelinedb.StayTimelineRow) bool {
	return row.Source == "action" && row.Kind == settingsChanged
}

// readSettings gives the stay's changes by the id of their audit entry, if any of the rows is one.
func readSettings(ctx context.Context, db postgres.Querier, stay uuid.UUID, rows []timelinedb.StayTimelineRow) (map[int64]settingsChange, error) {
	if !slices.ContainsFunc(rows, changesSettings) {
		return nil, nil
	}
	entries, err := timelinedb.New(db).SettingsChanges(ctx, stay)
	if err != nil {
		return nil, err
	}
	versions, err := chartdb.New(db).SettingsHistory(ctx, stay)
	if err != nil {
		return nil, err
	}
	// Each change stores one version and one audit entry. The admission's version has none.
	slices.Reverse(versions)
	changes := map[int64]settingsChange{}
	for i := range min(len(entries), len(versions)-1) {
		changes[entries[i]] = settingsChange{before: versions[i+1].Settings, after: versions[i].Settings}
	}
	return changes, nil
}

// ofSettings says how the version that an order stored differs from the one before.
func ofSettings(row timelinedb.StayTimelineRow, settings map[int64]settingsChange, zone *time.Location) Entry {
	change, found := settings[row.AuditID]
	if !found {
		return ofAction(row)
	}
	changes := differences(change.before, change.after, zone)
	row.Note = cmp.Or(strings.Join(changes, "; "), "confirmed as they were") + " — " + row.Note
	return ofAction(row)
}

func differences(before, after clinical.Settings, zone *time.Location) []string {
	changes := treatmentLimitChanges(before.TreatmentLimits, after.TreatmentLimits)
	if after.SpO2Scale != before.SpO2Scale {
		changes = append(changes, fmt.Sprintf("SpO2 scale %d", after.SpO2Scale))
	}
	if after.Infection != before.Infection || !after.InfectionAnsweredAt.Equal(before.InfectionAnsweredAt) {
		changes = append(changes, "infection "+spaced(cmp.Or(string(after.Infection), "unknown")))
	}
	switch {
	case after.Pregnant && !before.Pregnant:
		changes = append(changes, "pregnant")
	case before.Pregnant && !after.Pregnant:
		changes = append(changes, "no longer pregnant")
	}
	switch {
	case after.GaveBirthAt.Equal(before.GaveBirthAt):
	case after.GaveBirthAt.IsZero():
		changes = append(changes, "the record of a birth removed")
	default:
		changes = append(changes, "gave birth at "+clock(after.GaveBirthAt, zone))
	}
	switch {
	case after.OffWard == before.OffWard && after.OffWardUntil.Equal(before.OffWardUntil):
	case !after.OffWard:
		changes = append(changes, backOnTheWard)
	case after.OffWardUntil.IsZero():
		changes = append(changes, "off the ward")
	default:
		changes = append(changes, "off the ward until "+clock(after.OffWardUntil, zone))
	}
	switch every := after.ObserveEvery; {
	case every.Equal(before.ObserveEvery):
	case every.Minutes == 0:
		changes = append(changes, "observations as the score asks")
	default:
		changes = append(changes, fmt.Sprintf("observations every %d minutes until %s", every.Minutes, clock(every.Until, zone)))
	}
	changes = append(changes, ruleChanges(before.RulesOff, after.RulesOff, zone)...)
	return append(changes, thresholdChanges(before.Thresholds, after.Thresholds, zone)...)
}

func ruleChanges(before, after clinical.RulesOff, zone *time.Location) []string {
	var changes []string
	for _, rule := range slices.Sorted(maps.Keys(after)) {
		off := after[rule]
		if !off.Until.Equal(before[rule].Until) || off.Reason != before[rule].Reason {
			changes = append(changes, fmt.Sprintf("rule %s off until %s (%s)", rule, clock(off.Until, zone), off.Reason))
		}
	}
	for _, rule := range slices.Sorted(maps.Keys(before)) {
		if _, kept := after[rule]; !kept {
			changes = append(changes, fmt.Sprintf("rule %s on again", rule))
		}
	}
	return changes
}

func treatmentLimitChanges(before, after []clinical.TreatmentLimit) []string {
	var changes []string
	for _, limit := range after {
		if !slices.Contains(before, limit) {
			changes = append(changes, limit.Label()+" ordered")
		}
	}
	for _, limit := range before {
		if !slices.Contains(after, limit) {
			changes = append(changes, limit.Label()+" lifted")
		}
	}
	return changes
}

func thresholdChanges(before, after map[clinical.Measure]clinical.OwnLimits, zone *time.Location) []string {
	var changes []string
	for _, measure := range slices.Sorted(maps.Keys(after)) {
		words := thresholdWords(measure, after[measure], zone)
		if words != thresholdWords(measure, before[measure], zone) {
			changes = append(changes, measure.Definition().Label+" thresholds "+words)
		}
	}
	for _, measure := range slices.Sorted(maps.Keys(before)) {
		if _, kept := after[measure]; !kept {
			changes = append(changes, measure.Definition().Label+" thresholds back to the hospital's")
		}
	}
	return changes
}

func thresholdWords(measure clinical.Measure, own clinical.OwnLimits, zone *time.Location) string {
	return "(" + measure.Definition().ShowLimits(own.Limits) + ") until " + clock(own.Until, zone)
}

func spaced(name string) string { return strings.ReplaceAll(name, "_", " ") }

func clock(at time.Time, zone *time.Location) string { return at.In(zone).Format("15:04 on 2 Jan") }
