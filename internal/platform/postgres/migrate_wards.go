package postgres

import (
	"cmp"
	"context"
	"database/sql"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/pressly/goose/v3"

	"github.com/vigil-health/vigil/internal/clinical"
)

// mergeWardSpellings is in Go because what Postgres takes for a capital or a space depends on its locale.
var mergeWardSpellings = goose.NewGoMigration(85, &goose.GoFunc{RunTx: mergeSpellings}, nil)

var tablesWithWards = []string{
	"encounters", "encounter_moves", "completed_rounds", "episodes", "alerts", "alert_history", "calls", "pages",
	"sepsis_bundles", "rota_shifts", "rota_overrides", "rota_gaps",
}

// Every other table took its wards from these. The spelling with the most patients now comes first, and then the commonest.
const spellingsInUse = `
SELECT coalesce(json_agg(s ORDER BY s.patients DESC, s.uses DESC, s.name COLLATE "C"), '[]') FROM (
    SELECT ward AS name, coalesce((SELECT site FROM ward_sites w WHERE w.ward = used.ward), '') AS site,
           sum(patients) AS patients, count(*) AS uses, min(at) AS since
    FROM (SELECT ward, (status = 'active' AND NOT backfill)::integer AS patients, admitted_at AS at FROM encounters
          UNION ALL SELECT ward, 0, at FROM encounter_moves
          UNION ALL SELECT ward, 0, now() FROM rota_shifts
          UNION ALL SELECT ward, 0, now() FROM rota_overrides
          UNION ALL SELECT ward, 0, now() FROM ward_sites) used
    GROUP BY ward) s`

type spelling struct {
	Name, Site string
	Since      time.Time
}

type mergedWard struct {
	spelling
	replaced []string
}

func mergeSpellings(ctx context.Context, tx *sql.Tx) error {
	var text []byte
	if err := tx.QueryRowContext(ctx, spellingsInUse).Scan(&text); err != nil {
		return fmt.Errorf("read the wards: %w", err)
	}
	var spellings []spelling
	if err := json.Unmarshal(text, &spellings); err != nil {
		return fmt.Errorf("read the wards: %w", err)
	}
	wards := groupSpellings(spellings)
	names := map[string]string{}
	for _, key := range slices.Sorted(maps.Keys(wards)) {
		ward := wards[key]
		const insert = `INSERT INTO wards (key, name, feed_site, spellings, replaced, first_seen_at) VALUES ($1, $2, $3, ARRAY[$2], $4, $5)`
		if _, err := tx.ExecContext(ctx, insert, string(key), ward.Name, ward.Site, ward.replaced, ward.Since); err != nil {
			return fmt.Errorf("store the ward %q: %w", ward.Name, err)
		}
		for _, old := range ward.replaced {
			names[old] = ward.Name
		}
	}
	if err := respell(ctx, tx, names); err != nil {
		return err
	}
	_, err := tx.ExecContext(ctx, `DROP TABLE ward_sites`)
	return err
}

// groupSpellings gives each ward the first of its spellings.
func groupSpellings(spellings []spelling) map[clinical.WardKey]*mergedWard {
	wards := map[clinical.WardKey]*mergedWard{}
	for _, used := range spellings {
		name := clinical.TidyWard(used.Name)
		if name == "" {
			continue
		}
		other := wards[clinical.KeyOfWard(name)]
		if other != nil && other.Site != "" && used.Site != "" && clinical.KeyOfWard(other.Site) != clinical.KeyOfWard(used.Site) {
			name = clinical.WardOfSite(other.Name, used.Site) // only their spelling told two sites' wards apart
		}
		key := clinical.KeyOfWard(name)
		if wards[key] == nil {
			wards[key] = &mergedWard{spelling: spelling{Name: name, Since: used.Since}, replaced: []string{}}
		}
		ward := wards[key]
		ward.Site = cmp.Or(ward.Site, used.Site)
		if used.Since.Before(ward.Since) {
			ward.Since = used.Since
		}
		if used.Name != ward.Name {
			ward.replaced = append(ward.replaced, used.Name)
		}
	}
	for _, ward := range wards {
		bare, site := clinical.SplitWard(ward.Name)
		if first := wards[clinical.KeyOfWard(bare)]; site != "" && site == strings.ToUpper(site) && first != nil && first.Site != "" {
			ward.Site = cmp.Or(ward.Site, site)
		}
	}
	return wards
}

func respell(ctx context.Context, tx *sql.Tx, names map[string]string) error {
	if len(names) == 0 {
		return nil
	}
	text, err := json.Marshal(names)
	if err != nil {
		return err
	}
	if _, err := tx.ExecContext(ctx, `ALTER TABLE alert_history DISABLE TRIGGER alert_history_append_only`); err != nil {
		return err
	}
	updates := []string{`UPDATE stay_events SET event = event || jsonb_build_object('ward', $1::jsonb ->> (event ->> 'ward')) WHERE event ->> 'ward' = ANY ($2)`}
	for _, table := range tablesWithWards {
		updates = append(updates, `UPDATE `+table+` SET ward = $1::jsonb ->> ward WHERE ward = ANY ($2)`)
	}
	for _, update := range updates {
		if _, err := tx.ExecContext(ctx, update, string(text), slices.Collect(maps.Keys(names))); err != nil {
			return fmt.Errorf("give each ward one spelling: %w", err)
		}
	}
	_, err = tx.ExecContext(ctx, `ALTER TABLE alert_history ENABLE TRIGGER alert_history_append_only`)
	return err
}
