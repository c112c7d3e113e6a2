package scenarios_test

import (
	"encoding/json"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/vigil-health/vigil/internal/format/fhir"
	"github.com/vigil-health/vigil/internal/platform/auth"
	"github.com/vigil-health/vigil/internal/testkit/testenv"
	"github.com/vigil-health/vigil/internal/testkit/wardtest"
	"github.com/vigil-health/vigil/internal/web/api"
	"github.com/vigil-health/vigil/internal/web/client"
)

// everyShapeOfReading has numbers, a bound, codes, booleans, an absent value and an implausible one.
const everyShapeOfReading = `{"observations": [
	{"measure": "heart_rate", "value": 134}, {"measure": "respiratory_rate", "value": 28}, {"measure": "spo2", "value": 89},
	{"measure": "systolic_bp", "value": 88}, {"measure": "diastolic_bp", "value": 50}, {"measure": "map", "value": 62},
	{"measure": "temperature", "value": 38.9, "unit": "Cel"}, {"measure": "acvpu", "value": "V"}, {"measure": "on_oxygen", "value": true},
	{"measure": "gcs_eye", "value": 3}, {"measure": "gcs_verbal", "value": "NT"}, {"measure": "gcs_motor", "value": 5},
	{"measure": "lactate", "value": ">15", "unit": "mmol/L"}, {"measure": "platelets", "value": 80, "unit": "10*9/L"},
	{"measure": "creatinine", "value": 210, "unit": "umol/L"}, {"measure": "weight", "value": 9000, "unit": "kg"},
	{"measure": "norepinephrine", "value": 0.1, "unit": "ug/kg/min"}, {"measure": "urine_output", "value": "not_measurable"}]}`

func TestHAPIAgreesWithVigil(t *testing.T) {
	if os.Getenv("VIGIL_TEST_HAPI") == "" {
		t.Skip("it needs Java and Maven; run `task interop`")
	}
	const project = "../../../deployments/interop/"
	jars := t.TempDir()
	emitted := t.TempDir()
	dir := devDir(t)
	// Until HAPI's server takes this port, Vigil's messages wait.
	held, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	_, port, err := net.SplitHostPort(held.Addr().String())
	require.NoError(t, err)
	security := testenv.Certificate(t)
	dev := wardtest.Spawn(t, nil, "dev", "--data", dir, "--free-ports", "--no-demo", "--oru-to", held.Addr().String(), "--oru-ca", security.CA)
	output, err := exec.CommandContext(t.Context(), "mvn", "--batch-mode", "--quiet", "--file", project+"pom.xml", "dependency:copy-dependencies", "-DoutputDirectory="+jars).CombinedOutput()
	require.NoError(t, err, string(output))
	awaitOutput(t, dev, "Vigil is ready")
	vigil := readManifest(t, dir)
	token := vigil.Tokens[auth.Physician]
	send := func(method, path, body string) wardtest.Response {
		return wardtest.Fetch(t, method, vigil.API+path, body, "Authorization", "Bearer "+string(token))
	}
	keep := func(name, resource string) {
		require.NoError(t, os.WriteFile(filepath.Join(emitted, name+".json"), []byte(resource), 0o600))
	}
	keepOnceItHas := func(name, path, text string) {
		testenv.Eventually(t, func() error {
			body := send("GET", path, "").Body
			keep(name, body)
			return testenv.Unless(strings.Contains(body, text), "%s lacks %s: %s", path, text, body)
		})
	}

	admission := api.Admission{Location: api.Location{Ward: "4B", Bed: "1"}, AdmittedAt: time.Now().Add(-time.Hour)}
	admission.Patient.MRN = "S-1"
	admission.Patient.Name = "Synthetic Tëstperson&Co"
	admission.Patient.BirthDate = "1958-03-14"
	stay, err := client.Call[api.Encounter](t.Context(), client.Client{URL: vigil.API, Token: token}, "POST /encounters", admission)
	require.NoError(t, err)
	path, own := "/api/v1/encounters/"+stay.ID.String(), "encounter="+stay.ID.String()
	require.Contains(t, send("POST", path+"/observations", everyShapeOfReading).Body, `"accepted":18`)
	keepOnceItHas("CapabilityStatement", "/fhir/metadata", "fhirVersion")
	keepOnceItHas("Patient", "/fhir/Patient?identifier=S-1", "stperson")
	keepOnceItHas("Encounter", "/fhir/Encounter/"+stay.ID.String(), "in-progress")
	keepOnceItHas("Observation", "/fhir/Observation?"+own, "8867-4")
	for _, score := range []string{"news2", "qsofa", "gcs", "sofa"} {
		keepOnceItHas("Observation-"+score, "/fhir/Observation?code="+score+"&"+own, `"entry"`)
	}
	keepOnceItHas("Flag", "/fhir/Flag?"+own, `"entry"`)
	keepOnceItHas("OperationOutcome", "/fhir/Patient?colour=blue", `"issue"`)
	batch := send("POST", "/fhir", fhirBundle("batch", fhirPatient, `{"resourceType": "Observation"}`)).Body
	require.Contains(t, batch, "batch-response")
	keep("Bundle-response", batch)
	reviseScores(t, vigil.Postgres, path, send)
	made := wardtest.Fetch(t, "POST", vigil.API+"/fhir/Subscription", subscription("Flag", withPayload(newHook(t).URL)), "Authorization", "Bearer "+string(vigil.Tokens[auth.Admin]))
	require.Contains(t, made.Body, `"active"`)
	keep("Subscription", made.Body)
	send("POST", path+"/discharge", "{}")
	keepOnceItHas("discharge-draft", path+"/discharge-summary/fhir", "Composition")
	send("POST", path+"/discharge-summary/sign", `{"version": 1}`)
	keepOnceItHas("discharge-signed", path+"/discharge-summary/fhir", "attester")

	env := []string{"VIGIL_URL=" + vigil.API, "VIGIL_TOKEN=" + string(token)}
	report := wardtest.Run(t, env, "reports", "request")
	require.Contains(t, report, "submitted")
	files, err := filepath.Glob(strings.TrimSpace(wardtest.Run(t, env, "reports", "fetch", strings.Fields(report)[0], "--to", t.TempDir())) + "/*")
	require.NoError(t, err)
	kinds := map[string]int{}
	for _, file := range files {
		content, err := os.ReadFile(file)
		require.NoError(t, err)
		for line := range strings.Lines(string(content)) {
			var resource fhir.Base
			require.NoError(t, json.Unmarshal([]byte(line), &resource))
			name := fmt.Sprint("report-", strings.FieldsFunc(filepath.Base(file), func(r rune) bool { return r == '-' || r == '.' })[0], "-", resource.ResourceType)
			if kinds[name]++; kinds[name] <= 6 {
				keep(fmt.Sprint(name, "-", kinds[name]), line)
			}
		}
	}
	assert.Positive(t, kinds["report-manifest-MeasureReport"]*kinds["report-patient-MeasureReport"], kinds)

	require.NoError(t, held.Close())
	output, err = exec.CommandContext(t.Context(), "java", "-XX:TieredStopAtLevel=1", "-cp", jars+"/*", project+"Interop.java", vigil.API, string(token), vigil.MLLP, emitted,
		port, security.Cert, security.Key).CombinedOutput()
	t.Log(string(output))
	assert.NoError(t, err)
}

// reviseScores corrects a score, answers an alert, and then adds an incomplete score and takes it away.
func reviseScores(t *testing.T, postgresURL, path string, send func(method, path, body string) wardtest.Response) {
	database := testenv.Open(t, postgresURL)
	queue := func(path, body, text string) (receipt api.Receipt) {
		answer := send("POST", path, body)
		require.Less(t, answer.Status, 300, answer.Body)
		require.NoError(t, json.Unmarshal([]byte(answer.Body), &receipt))
		testenv.Eventually(t, func() error {
			var id int64
			return database.QueryRow(t.Context(), "SELECT id FROM outbound_messages WHERE result::text LIKE $1", text).Scan(&id)
		})
		return receipt
	}
	var alerts struct{ Items []struct{ ID string } }
	require.NoError(t, json.Unmarshal([]byte(send("GET", "/api/v1/alerts?status=open", "").Body), &alerts))
	queue("/api/v1/alerts/"+alerts.Items[0].ID+"/acknowledge", "{}", `%"status":"acknowledged"%`)

	earlier := `{"observations": [{"measure": "heart_rate", "value": 72, "effective_at": %q}]}`
	alone := queue(path+"/observations", fmt.Sprintf(earlier, time.Now().Add(-30*time.Minute).Format(time.RFC3339)), `{"score"%"complete":false%`)
	later := queue(path+"/observations", `{"observations": [{"measure": "heart_rate", "value": 100}]}`, `{"score"%"carried"%`)
	queue(fmt.Sprint("/api/v1/observations/", later.Items[0].ID, "/amend"), `{"value": 72, "reason": "mistyped"}`, `{"score"%"corrects":true%`)
	queue(fmt.Sprint("/api/v1/observations/", alone.Items[0].ID, "/withdraw"), `{"reason": "wrong patient"}`, `{"score"%"withdrawn":true%`)
}
