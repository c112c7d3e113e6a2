package discharge

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	"github.com/google/uuid"

	"github.com/vigil-health/vigil/internal/discharge/dischargedb"
	"github.com/vigil-health/vigil/internal/format/fhir"
	"github.com/vigil-health/vigil/internal/platform/auth"
	"github.com/vigil-health/vigil/internal/platform/policies"
	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/platform/postgres/models"
	"github.com/vigil-health/vigil/internal/platform/rabbitmq"
	"github.com/vigil-health/vigil/internal/platform/s3"
)

// Queue is where the record system hears of summaries.
const Queue rabbitmq.Name = "discharge-summaries"

// Announcement says that a version has taken a status. It carries ids only: the documents have the rest.
type Announcement struct {
	SummaryID   uuid.UUID `json:"summary_id"`
	EncounterID uuid.UUID `json:"encounter_id"`
	PatientID   uuid.UUID `json:"patient_id"`
	Version     int       `json:"version"`
	Status      Status    `json:"status"`
	ChangedAt   time.Time `json:"changed_at"`
	// Objects are keys in the bucket.
	Objects map[Format]string `json:"objects"`
}

// Format is one way to write a summary.
type Format string

// The formats.
const (
	JSON Format = "json"
	HTML Format = "html"
	FHIR Format = "fhir"
)

var formats = map[Format]struct{ extension, mediaType string }{
	JSON: {"json", "application/json"}, HTML: {"html", "text/html; charset=utf-8"}, FHIR: {"fhir.json", fhir.MediaType},
}

// MediaType is the format's Content-Type.
func (f Format) MediaType() string { return formats[f].mediaType }

// Write gives the summary in a format. Where it is written for people, times are in the zone.
func (s *Summary) Write(format Format, zone *time.Location) ([]byte, error) {
	switch format {
	case HTML:
		return s.page(zone)
	case FHIR:
		document, err := s.Document(zone)
		if err != nil {
			return nil, err
		}
		return json.Marshal(document)
	default:
		return json.Marshal(s)
	}
}

// Archive hands summaries to the record system.
type Archive struct {
	DB     *postgres.DB
	Bucket *s3.Bucket
	Queue  *rabbitmq.Client
	Policy *policies.Live
}

// Ping fails while the object store or the queue is away.
func (a Archive) Ping(ctx context.Context) error {
	if err := a.Bucket.Ping(ctx); err != nil {
		return fmt.Errorf("the object store is away: %w", err)
	}
	if err := a.Queue.Ping(ctx); err != nil {
		return fmt.Errorf("RabbitMQ is away: %w", err)
	}
	return nil
}

// Publish stores, and then announces, a version in a status. It does nothing if that is done, or if the version has another status by now.
// A repeat after a failure writes the same objects, and announces under the same message id.
func (a Archive) Publish(ctx context.Context, encounterID uuid.UUID, version int, status Status) error {
	row, err := readVersion(ctx, a.DB, encounterID, version)
	if err != nil {
		return err
	}
	if Status(row.Status) != status || row.PublishedStatus == row.Status {
		return nil
	}
	return a.publish(ctx, row)
}

// HasPublished reports whether a status is the last in which a version was published.
func (a Archive) HasPublished(ctx context.Context, encounterID uuid.UUID, version int, status Status) (bool, error) {
	row, err := readVersion(ctx, a.DB, encounterID, version)
	return Status(row.PublishedStatus) == status, err
}

func (a Archive) publish(ctx context.Context, row models.DischargeSummary) error {
	summary, err := present(ctx, a.DB, row, a.Policy.Current())
	if err != nil {
		return err
	}
	announcement := Announcement{
		SummaryID: summary.ID, EncounterID: summary.EncounterID, PatientID: summary.Patient.ID,
		Version: summary.Version, Status: summary.Status, ChangedAt: summary.ChangedAt, Objects: map[Format]string{},
	}
	// Each status has keys of its own, so that nothing the record system has been told of is ever overwritten.
	name := fmt.Sprintf("%s/v%d/%s", summary.EncounterID, summary.Version, summary.Status)
	for format, file := range formats {
		announcement.Objects[format] = name + "." + file.extension
		if previous := summary.Previous; previous != nil {
			previous.URL = fmt.Sprintf("../v%d/%s.%s", previous.Version, previous.Status, file.extension)
		}
		written, err := summary.Write(format, summary.Zone(a.Policy.Current()))
		if err != nil {
			return err
		}
		if err := a.Bucket.Put(ctx, announcement.Objects[format], file.mediaType, written); err != nil {
			return err
		}
	}
	body, err := json.Marshal(announcement)
	if err != nil {
		return err
	}
	if err := a.Queue.Publish(ctx, Queue, name, body); err != nil {
		return err
	}
	return a.DB.InTx(ctx, func(tx *postgres.Tx) error {
		tx.Audit(ctx, postgres.Entry{By: auth.Vigil, Action: "summary.publish", EncounterID: &row.EncounterID, Detail: name})
		return dischargedb.New(tx).MarkSummaryPublished(ctx, dischargedb.MarkSummaryPublishedParams{
			EncounterID: row.EncounterID, Version: row.Version, PublishedStatus: row.Status,
		})
	})
}
