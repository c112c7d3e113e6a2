package inbox

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"time"

	"github.com/vigil-health/vigil/internal/format/hl7"
	"github.com/vigil-health/vigil/internal/format/terminology"
	"github.com/vigil-health/vigil/internal/intake"
	"github.com/vigil-health/vigil/internal/intake/intakedb"
	"github.com/vigil-health/vigil/internal/platform/auth"
	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/policy"
	"github.com/vigil-health/vigil/internal/problem"
)

// Sender is what must be known about an HL7 sender that its messages do not say. It is stored as JSON.
type Sender struct {
	Name           string `json:"name" minLength:"1" maxLength:"500" doc:"MSH-3 and MSH-4, as APPLICATION@FACILITY."`
	TimeZone       string `json:"time_zone,omitempty" doc:"For times with no offset. Defaults to that of the message's site, or else the hospital's."`
	Charset        string `json:"charset,omitempty" doc:"Where MSH-18 names none, such as 8859/1. Defaults to UTF-8."`
	Ack            string `json:"ack,omitempty" enum:"as_asked,original,commit,never"`
	Authority      string `json:"authority,omitempty" doc:"The issuer of the record numbers to use."`
	AcceptTraining bool   `json:"accept_training,omitempty" doc:"Take messages whose processing id is not P."`
	XWithdraws     bool   `json:"x_withdraws,omitempty" doc:"Result status X withdraws the result."`
	Monitor        bool   `json:"monitor,omitempty" doc:"Every bedside value is unverified."`
}

// settings has no zone unless the sender has its own.
func (s Sender) settings() (hl7.Settings, error) {
	settings := hl7.Settings{Authority: s.Authority, AcceptTraining: s.AcceptTraining, XWithdraws: s.XWithdraws, Monitor: s.Monitor}
	if s.TimeZone != "" {
		var err error
		settings.Zone, err = time.LoadLocation(s.TimeZone)
		if err != nil || s.TimeZone == "Local" {
			return settings, problem.Invalid("time_zone", "%.60q is not an IANA zone, such as Europe/London", s.TimeZone)
		}
	}
	if err := settings.Charset.UnmarshalText([]byte(cmp.Or(s.Charset, "UTF-8"))); err != nil {
		return settings, problem.Invalid("charset", "%v", err)
	}
	if err := settings.Ack.UnmarshalText([]byte(cmp.Or(s.Ack, string(hl7.AsAsked)))); err != nil {
		return settings, problem.Invalid("ack", "%v", err)
	}
	return settings, nil
}

// zoneOfMessage goes by the sender's own site, whose clock wrote the message, and then by the patients'.
func zoneOfMessage(hospital *policy.Policy, facility string, places []hl7.Place) *time.Location {
	if site := hospital.Site(facility); site != nil {
		return site.TimeZone.Location
	}
	zone := hospital.TimeZone.Location
	for i, place := range places {
		there := hospital.ZoneAt(place.Ward, place.Site)
		if i > 0 && there.String() != zone.String() {
			return hospital.TimeZone.Location // a sender that serves several zones
		}
		zone = there
	}
	return zone
}

// SaveSender replaces a sender's settings. They apply from its next message.
func (i Inbox) SaveSender(ctx context.Context, tx *postgres.Tx, by auth.Principal, sender Sender) error {
	if _, err := sender.settings(); err != nil {
		return err
	}
	encoded, err := json.Marshal(sender)
	if err != nil {
		return fmt.Errorf("encode a sender's settings: %w", err)
	}
	tx.Audit(ctx, postgres.Entry{By: by, Action: "sender.save", Detail: string(encoded)})
	return intakedb.New(tx).SaveSender(ctx, intakedb.SaveSenderParams{Name: sender.Name, Settings: encoded})
}

func (b *batch) readSettings(ctx context.Context, names ...string) postgres.Read {
	names = unknown(b.settings, names)
	if len(names) == 0 {
		return nil
	}
	return func(db postgres.Querier) error {
		rows, err := intakedb.New(db).SendersByName(ctx, names)
		if err != nil {
			return fmt.Errorf("read senders' settings: %w", err)
		}
		senders := map[string]Sender{}
		for _, row := range rows {
			var sender Sender
			if err := json.Unmarshal(row.Settings, &sender); err != nil {
				return fmt.Errorf("decode a sender's settings: %w", err)
			}
			senders[row.Name] = sender
		}
		for _, name := range names {
			b.settings[name], err = senders[name].settings()
			if err != nil {
				return err
			}
		}
		return nil
	}
}

func awaitsCode(sender string, code terminology.Code) intake.Awaited {
	return intake.Awaited(fmt.Sprintf("code %s %s", sender, code))
}

func (d *delivery) noteUnmapped(r *row) {
	if d.unmapped == nil {
		d.unmapped = map[terminology.Code]string{}
	}
	d.unmapped[r.Code] = r.Label
}

// awaitCodes holds the message for its codes that are not mapped.
func (d *delivery) awaitCodes(ctx context.Context) error {
	counted := intakedb.CountUnmappedCodesParams{Sender: d.message.Sender, Now: d.tx.Now, PolicyVersion: d.policyVersion}
	for code, label := range d.unmapped {
		const longest = 200
		if len(code.String()) > longest {
			d.awaits = append(d.awaits, awaitsOperator) // nobody could map it
			continue
		}
		d.awaits = append(d.awaits, awaitsCode(d.message.Sender, code))
		counted.Systems = append(counted.Systems, string(code.System))
		counted.Codes = append(counted.Codes, code.Code)
		counted.Labels = append(counted.Labels, fmt.Sprintf("%.*s", longest, label))
	}
	if d.again || len(counted.Codes) == 0 {
		return nil
	}
	return intakedb.New(d.tx.Later).CountUnmappedCodes(ctx, counted)
}
