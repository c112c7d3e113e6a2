package facility

import (
	"fmt"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/minio/minio-go/v7/pkg/s3utils"
	"github.com/robfig/cron/v3"
	"github.com/sosodev/duration"

	"github.com/vigil-health/vigil/internal/problem"
	"github.com/vigil-health/vigil/internal/reporting/normalize"
)

// Validate refuses settings that could only fail later.
func (f *Facility) Validate() error {
	if f.Zone() == nil || f.TimeZone == "" || f.TimeZone == "Local" {
		return problem.Invalid("time_zone", "%.60q is not an IANA zone, such as America/New_York", f.TimeZone)
	}
	if err := f.Measures.check(); err != nil {
		return err
	}
	if err := f.Census.check(); err != nil {
		return problem.Within("census", err)
	}
	if err := f.DischargeLag.check("discharge_lag"); err != nil {
		return err
	}
	if err := f.FHIR.check(); err != nil {
		return problem.Within("fhir", err)
	}
	if err := f.Authentication.Validate(); err != nil {
		return problem.Within("authentication", err)
	}
	if err := f.check(); err != nil {
		return err
	}
	if f.Authentication.TokenURL != "" {
		if err := checkURL("authentication.token_url", f.Authentication.TokenURL); err != nil {
			return err
		}
	}
	if f.DestinationBucket != "" {
		if err := s3utils.CheckValidBucketNameStrict(f.DestinationBucket); err != nil {
			return problem.Invalid("destination_bucket", "%v", err)
		}
	}
	hasSchedule := len(slices.Concat(f.Measures.Daily, f.Measures.Weekly, f.Measures.Monthly)) > 0
	if hasSchedule && f.Census == nil {
		return problem.Invalid("census", "scheduled reports need a census, or they would have no patients")
	}
	for trigger, plan := range f.QueryPlans {
		if err := plan.check(trigger); err != nil {
			return problem.Within("query_plans."+string(trigger), err)
		}
	}
	for i, operation := range f.Normalizations {
		if err := checkNormalization(operation); err != nil {
			return problem.Within(fmt.Sprintf("normalizations[%d]", i), err)
		}
	}
	return nil
}

func (s Schedule) check() error {
	if err := CheckMeasures("measures.daily", s.Daily); err != nil {
		return err
	}
	if err := CheckMeasures("measures.weekly", s.Weekly); err != nil {
		return err
	}
	return CheckMeasures("measures.monthly", s.Monthly)
}

func (c *Census) check() error {
	if c == nil {
		return nil
	}
	_, err := cron.NewParser(cron.Minute | cron.Hour | cron.Dom | cron.Month | cron.Dow).Parse(c.Cron)
	if err != nil || strings.ContainsAny(c.Cron, "=?") {
		return problem.Invalid("cron", "%.60q is not five cron fields, such as 0 * * * *", c.Cron)
	}
	for i, list := range c.Lists {
		repeated := slices.ContainsFunc(c.Lists[:i], func(other List) bool {
			return other.Type == list.Type && other.TimeFrame == list.TimeFrame
		})
		if repeated || !IsResourceID(list.ID) {
			return problem.Invalid(fmt.Sprintf("lists[%d]", i), "needs the id of a List, and a type and time frame that no other has")
		}
	}
	return nil
}

func (s Server) check() error {
	if err := checkURL("base_url", s.BaseURL); err != nil {
		return err
	}
	if err := s.MaxThrottleWait.check("max_throttle_wait"); err != nil {
		return err
	}
	for i, alias := range s.Aliases {
		if err := checkURL(fmt.Sprintf("aliases[%d]", i), alias); err != nil {
			return err
		}
	}
	if s.Earliest == "" && s.Latest == "" {
		return nil
	}
	if !isClockTime(s.Earliest) || !isClockTime(s.Latest) || s.Earliest == s.Latest {
		return problem.Invalid("earliest", "give both earliest and latest, as different times such as 22:00, or neither")
	}
	return nil
}

func (d Duration) check(field string) error {
	const longest = 400 * 24 * time.Hour
	if d == "" {
		return nil
	}
	_, err := duration.Parse(string(d))
	if err != nil || d.Value() < 0 || d.Value() > longest {
		return problem.Invalid(field, "%.40q is not a duration of up to 400 days, such as PT12H or P2D", d)
	}
	return nil
}

func checkNormalization(operation normalize.Operation) error {
	if err := checkType(operation.ResourceType); err != nil {
		return err
	}
	return operation.Validate()
}

func checkURL(field, text string) error {
	address, err := url.Parse(text)
	if err != nil || !isPlainHTTP(address) {
		return problem.Invalid(field, "must be an http or https URL, with no password and no query")
	}
	return nil
}

func isPlainHTTP(address *url.URL) bool {
	isHTTP := address.Scheme == "http" || address.Scheme == "https"
	return isHTTP && address.Host != "" && address.User == nil && address.RawQuery == ""
}

func isClockTime(text string) bool {
	_, err := time.Parse(clockLayout, text)
	return err == nil
}
