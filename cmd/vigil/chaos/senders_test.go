package chaos_test

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"strings"
	"time"

	"github.com/vigil-health/vigil/internal/format/hl7"
	"github.com/vigil-health/vigil/internal/platform/auth"
	"github.com/vigil-health/vigil/internal/platform/ticker"
	"github.com/vigil-health/vigil/internal/testkit/testenv"
	"github.com/vigil-health/vigil/internal/testkit/wardtest"
	"github.com/vigil-health/vigil/internal/web/api"
	"github.com/vigil-health/vigil/internal/web/client"
)

// senderPatience is how long a sender waits for one copy's answer before it tries again.
const senderPatience = 3 * time.Second

// insist repeats a request that was not acknowledged, at either copy, as a real sender does.
func (s *site) insist(what string, try func(ctx context.Context, number int) error) {
	whole, cancel := context.WithTimeout(s.T.Context(), 2*testenv.Timeout)
	defer cancel()
	for turn := rand.N(copies); ; turn++ {
		ctx, cancel := context.WithTimeout(whole, senderPatience)
		err := try(ctx, turn%copies)
		cancel()
		if err == nil {
			return
		}
		if !ticker.Sleep(whole, 100*time.Millisecond) {
			s.T.Errorf("%s was never accepted: %v", what, err)
			return
		}
	}
}

func (s *site) client(role auth.Role, number int) client.Client {
	sender := s.As(role)
	sender.URL = "http://" + s.apis[number]
	return sender
}

// post takes a conflict, on a repeat, to mean that an earlier try was carried out and its answer lost.
func (s *site) post(role auth.Role, path string, body any) {
	isRepeat := false
	s.insist(path, func(ctx context.Context, number int) error {
		_, err := client.Call[any](ctx, s.client(role, number), "POST "+path, body)
		refusal, isRefusal := errors.AsType[*client.Error](err)
		if isRefusal && isRepeat && refusal.Status == http.StatusConflict {
			return nil
		}
		isRepeat = true
		return err
	})
}

// wayIn sends a set until it is accepted.
type wayIn func(s *site, bed *wardtest.Bed, set []api.NewReading)

var waysIn = []wayIn{byREST, byFHIR, byHL7}

func byREST(s *site, bed *wardtest.Bed, set []api.NewReading) {
	s.post(auth.Nurse, bed.Path+"/observations", api.Submission{Observations: set})
}

func isCoded(reading api.NewReading) bool { return reading.Value >= "A" }

func byFHIR(s *site, bed *wardtest.Bed, set []api.NewReading) {
	var entries []string
	for _, reading := range set {
		value := fmt.Sprintf(`"valueQuantity": {"value": %s, "code": %q}`, reading.Value, reading.Unit)
		if isCoded(reading) {
			value = fmt.Sprintf(`"valueCodeableConcept": {"coding": [{"system": "urn:vigil:answer", "code": %q}]}`, reading.Value)
		}
		entries = append(entries, fmt.Sprintf(`{"request": {"method": "POST", "url": "Observation"}, "resource": {
			"resourceType": "Observation", "status": "final", "subject": {"identifier": {"value": %q}}, "effectiveDateTime": %q,
			"code": {"coding": [{"system": "urn:vigil:measure", "code": %q}]}, %s}}`,
			bed.Patient.MRN, reading.EffectiveAt.Format(time.RFC3339), reading.Measure, value))
	}
	bundle := `{"resourceType": "Bundle", "type": "transaction", "entry": [` + strings.Join(entries, ",") + "]}"
	request := client.Request{Method: http.MethodPost, Path: "/fhir", ContentType: "application/fhir+json", Body: []byte(bundle)}
	s.insist("a FHIR transaction", func(ctx context.Context, number int) error {
		_, err := s.client(auth.Nurse, number).Send(ctx, request)
		return err
	})
}

func byHL7(s *site, bed *wardtest.Bed, set []api.NewReading) {
	const layout = "20060102150405-0700"
	segments := []string{
		fmt.Sprintf(`MSH|^~\&|WARD|MAIN|VIGIL||%s||ORU^R01|%s|P|2.5.1`, time.Now().Format(layout), testenv.UniqueName()),
		"PID|1||" + bed.Patient.MRN,
		"OBR|1|||panel|||" + set[0].EffectiveAt.Format(layout),
	}
	for i, reading := range set {
		kind := "NM"
		if isCoded(reading) {
			kind = "ST"
		}
		segments = append(segments, fmt.Sprintf("OBX|%d|%s|%s^^urn:vigil:measure||%s|%s|||||F|||%s",
			i+1, kind, reading.Measure, reading.Value, reading.Unit, reading.EffectiveAt.Format(layout)))
	}
	message := hl7.Framed([]byte(strings.Join(segments, "\r")))
	s.insist("an HL7 message", func(ctx context.Context, number int) error { return s.exchange(ctx, s.feeds[number], message) })
}

func (s *site) exchange(ctx context.Context, address string, message []byte) error {
	conn, err := (&tls.Dialer{Config: s.feedTLS}).DialContext(ctx, "tcp", address)
	if err != nil {
		return err
	}
	defer conn.Close()
	deadline, _ := ctx.Deadline()
	if err := conn.SetDeadline(deadline); err != nil {
		return err
	}
	if _, err := conn.Write(message); err != nil {
		return err
	}
	reply, err := hl7.NewFramer(conn).Next()
	if err != nil {
		return err
	}
	return testenv.Unless(strings.Contains(string(reply.Data), "MSA|AA|"), "the answer was %q", reply.Data)
}
