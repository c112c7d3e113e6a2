package wards

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/platform/wards/wardsdb"
	"github.com/vigil-health/vigil/internal/policy"
)

// Summary is one ward, as the policy and the feeds have it.
type Summary struct {
	Name        string    `json:"name"`
	Known       bool      `json:"known" doc:"Whether the policy names it. If not, its patients are watched under the hospital's policy."`
	Site        string    `json:"site,omitempty"`
	UnknownSite string    `json:"unknown_site,omitempty" doc:"What feeds call its site, if the policy has sites and none by that name."`
	TimeZone    string    `json:"time_zone"`
	Also        []string  `json:"also,omitempty" doc:"The policy's other names for it."`
	Patients    int64     `json:"patients" doc:"Those who are on it now."`
	FirstSeenAt time.Time `json:"first_seen_at,omitzero" doc:"When a stay or the rota first had it."`
}

// List has the wards that the policy names, and all others that have been seen, in order of name.
func List(ctx context.Context, db postgres.Querier, hospital *policy.Policy) ([]Summary, error) {
	known, err := ReadAll(ctx, db, hospital)
	if err != nil {
		return nil, err
	}
	census, err := wardsdb.New(db).PatientsByWard(ctx)
	if err != nil {
		return nil, fmt.Errorf("count each ward's patients: %w", err)
	}
	patients := map[string]int64{}
	for _, listed := range hospital.Wards {
		patients[known.Name(listed.Name)] = 0
	}
	for _, rows := range known.seen {
		for _, row := range rows {
			patients[known.Name(row.Name)] = 0
		}
	}
	for _, row := range census {
		patients[known.Name(row.Ward)] += row.Patients
	}
	all := make([]Summary, 0, len(patients))
	for _, name := range slices.Sorted(maps.Keys(patients)) {
		all = append(all, known.summary(name, patients[name]))
	}
	return all, nil
}

func (d Directory) summary(name string, patients int64) Summary {
	ward := Summary{Name: name, Site: d.Site(name), TimeZone: d.hospital.For(name).TimeZone.String(), Patients: patients}
	if listed := d.hospital.Ward(name); listed != nil {
		ward.Known = true
		ward.Also = listed.Also
	}
	if sent := d.feedSite(name); len(d.hospital.Sites) > 0 && d.hospital.Site(sent) == nil {
		ward.UnknownSite = sent
	}
	for _, row := range d.rowsOf(name) {
		if ward.FirstSeenAt.IsZero() || row.FirstSeenAt.Before(ward.FirstSeenAt) {
			ward.FirstSeenAt = row.FirstSeenAt
		}
	}
	return ward
}
