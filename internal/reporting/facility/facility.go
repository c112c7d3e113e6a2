// Package facility holds what Vigil must know about a hospital to report for it.
package facility

import (
	"regexp"
	"slices"
	"time"

	"github.com/sosodev/duration"

	"github.com/vigil-health/vigil/internal/reporting/fhirclient"
	"github.com/vigil-health/vigil/internal/reporting/normalize"
)

// Facility is stored as JSON: add fields, and never rename one.
type Facility struct {
	ID       string `json:"id" pattern:"^[A-Za-z0-9][A-Za-z0-9-]{0,29}$"`
	Name     string `json:"name" minLength:"1" maxLength:"200"`
	TimeZone string `json:"time_zone" example:"America/New_York"`
	Paused   bool   `json:"paused,omitempty" doc:"Stops its schedules."`

	Measures     Schedule `json:"measures,omitzero"`
	Census       *Census  `json:"census,omitempty"`
	DischargeLag Duration `json:"discharge_lag,omitempty" doc:"How long results take to settle, in ISO 8601." example:"PT12H"`

	FHIR           Server                 `json:"fhir"`
	Authentication fhirclient.Credentials `json:"authentication,omitzero"`
	QueryPlans     map[Trigger]Plan       `json:"query_plans,omitempty" doc:"By Discharge, Daily, Weekly or Monthly. Each defaults to what the measure needs."`
	Normalizations []normalize.Operation  `json:"normalizations,omitempty" maxItems:"200"`
	MeasureSettings

	DestinationBucket string `json:"destination_bucket,omitempty" doc:"Where its files are submitted. Defaults to Vigil's own for submissions."`
}

// Schedule lists the measures that are reported at each frequency.
type Schedule struct {
	Daily   []string `json:"daily,omitempty"`
	Weekly  []string `json:"weekly,omitempty"`
	Monthly []string `json:"monthly,omitempty"`
}

// Census says when, and from which lists, Vigil learns who is in the hospital.
type Census struct {
	Cron  string `json:"cron" doc:"Five fields, in the facility's zone." example:"0 * * * *"`
	Lists []List `json:"lists" minItems:"1" maxItems:"6"`
}

// Reach is how far back one reading of the lists shows everyone who was in hospital. Nothing says where MoreThan48Hours ends.
func (c *Census) Reach() time.Duration {
	if c == nil || !slices.ContainsFunc(c.Lists, func(list List) bool { return list.Type == Admit }) {
		return 0
	}
	var reach time.Duration
	for _, frame := range TimeFrames[:2] {
		if !slices.ContainsFunc(c.Lists, func(list List) bool { return list.Type == Discharge && list.TimeFrame == frame }) {
			break
		}
		reach += 24 * time.Hour
	}
	return reach
}

// List is one of the facility's FHIR Lists.
type List struct {
	Type      ListType  `json:"type" enum:"Admit,Discharge"`
	TimeFrame TimeFrame `json:"time_frame" enum:"LessThan24Hours,Between24To48Hours,MoreThan48Hours"`
	ID        string    `json:"id"`
}

// ListType says whether those on a list are in hospital or have left.
type ListType string

// The types of list.
const (
	Admit     ListType = "Admit"
	Discharge ListType = "Discharge"
)

// TimeFrame says how long ago.
type TimeFrame string

// TimeFrames go from the most recent.
var TimeFrames = []TimeFrame{"LessThan24Hours", "Between24To48Hours", "MoreThan48Hours"}

// Server is the facility's FHIR server.
type Server struct {
	BaseURL            string   `json:"base_url"`
	Aliases            []string `json:"aliases,omitempty" doc:"Other origins in its links that stand for the base URL's."`
	ConcurrentRequests int      `json:"concurrent_requests,omitempty" minimum:"1" maximum:"64" doc:"For all workers together. Defaults to 8."`
	Earliest           string   `json:"earliest,omitempty" example:"22:00"`
	Latest             string   `json:"latest,omitempty" example:"06:00" doc:"With earliest, the hours in which it may be asked."`
	MaxThrottleWait    Duration `json:"max_throttle_wait,omitempty" doc:"How long one query may be told to wait, in all. Defaults to PT1H."`
}

// Duration is written in ISO 8601.
type Duration string

// Value is 0 for an empty duration.
func (d Duration) Value() time.Duration {
	parsed, err := duration.Parse(string(d))
	if err != nil {
		return 0
	}
	return parsed.ToTimeDuration()
}

// Zone is the facility's, which Validate has checked.
func (f *Facility) Zone() *time.Location {
	zone, _ := time.LoadLocation(f.TimeZone)
	return zone
}

var resourceID = regexp.MustCompile(`^[A-Za-z0-9._-]{1,128}$`)

// IsResourceID reports whether text can be put in an address and a file name. It is laxer than FHIR, as servers are.
func IsResourceID(text string) bool {
	return resourceID.MatchString(text) && text != "." && text != ".."
}
