package cli

import (
	"bytes"
	"errors"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/goccy/go-yaml"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/vigil-health/vigil/internal/policy"
)

type container struct {
	Image string
	Args  []string
	Env   []struct{ Name, Value string }
}

// manifest has the parts of any of the chart's objects that the tests look at.
type manifest struct {
	Kind     string
	Metadata struct{ Name string }
	Data     map[string]string
	Spec     struct {
		Template struct {
			Spec struct{ Containers []container }
		}
	}
}

// release holds manifests by their kind and name.
type release map[string]manifest

func (r release) policy() string { return r["ConfigMap/vigil-policy"].Data["policy.yaml"] }

func (r release) container(role string) container {
	return r["Deployment/vigil-"+role].Spec.Template.Spec.Containers[0]
}

func helmTemplate(t *testing.T, values string, args ...string) (printed []byte, complaint string) {
	file := writeFile(t, filepath.Join(t.TempDir(), "values.yaml"), values)
	return output(t, nil, "helm", append([]string{"template", "vigil", repository + "/deployments/helm/vigil", "--values", file}, args...)...)
}

func renderHelm(t *testing.T, values string, args ...string) release {
	t.Helper()
	printed, complaint := helmTemplate(t, values, args...)
	require.Empty(t, complaint)
	rendered := release{}
	for documents := yaml.NewDecoder(bytes.NewReader(printed)); ; {
		var next manifest
		err := documents.Decode(&next)
		if errors.Is(err, io.EOF) {
			return rendered
		}
		require.NoError(t, err)
		rendered[next.Kind+"/"+next.Metadata.Name] = next
	}
}

func indented(text string) string { return "  " + strings.ReplaceAll(text, "\n", "\n  ") }

func assertSamePolicy(t *testing.T, want, got string) {
	t.Helper()
	wanted, err := policy.Parse(want)
	require.NoError(t, err)
	parsed, err := policy.Parse(got)
	require.NoError(t, err)
	assert.Equal(t, wanted, parsed)
}

func TestHelmGivesVigilAPolicyFileAsItIs(t *testing.T) {
	needDeploymentTools(t)
	const text = `# Reviewed: <yes> & "signed", {{ .Release.Name }} é \n
rules: {thresholds: {map: {warning_low: off}, platelets: {critical_high: 1000}}}
paging:
  callback: "0123"
  wards: {N: {shadow: true}, on: {shadow: true}, "007": {shadow: true}}
`
	_, err := policy.Parse(text)
	require.NoError(t, err)
	for _, content := range []string{text, "\ufeff" + strings.ReplaceAll(text, "\n", "\r\n"), policy.Defaults} {
		file := writeFile(t, filepath.Join(t.TempDir(), "hospital.yaml"), content)
		assert.Equal(t, content, renderHelm(t, "", "--set-file", "policy="+file).policy())
	}
	assert.Equal(t, text, renderHelm(t, "policy: |\n"+indented(text)).policy())
}

func TestHelmKeepsTheMeaningOfAPolicyMappingOrRefusesIt(t *testing.T) {
	needDeploymentTools(t)
	for _, text := range []string{
		policy.Defaults,
		"rules: {thresholds: {map: {warning_low: off}, heart_rate: {warning_high: off, critical_low: 45}}}",
		`paging: {shadow: true, name_patients: false, callback: "0123", wards: {"N": {shadow: false}}}`,
	} {
		assertSamePolicy(t, text, renderHelm(t, "policy:\n"+indented(text)).policy())
	}
	for _, text := range []string{
		"paging: {wards: {N: {shadow: true}}}", "paging: {wards: {on: {shadow: true}}}",
		"paging: {wards: {007: {shadow: true}}}", "paging: {wards: {4.10: {shadow: true}}}",
		"paging: {steps: [{roles: [NO], wait: 5m}]}", "paging: {steps: [{roles: [010], wait: 5m}]}",
		"paging: {callback: 0123}", "paging: {callback: +441632960000}", "rules: {thresholds: {map: {warning_low: on}}}",
	} {
		_, complaint := helmTemplate(t, "policy:\n"+indented(text))
		assert.Contains(t, complaint, "--set-file policy=FILE", text)
	}
}

func TestHelmStartsEveryRoleWithItsSettings(t *testing.T) {
	needDeploymentTools(t)
	rendered := renderHelm(t, `
settings:
  KAFKA: 127.0.0.1:1,127.0.0.1:2
  TEMPORAL: 127.0.0.1:1
  PAGE_FALLBACK: Switchboard $(A) $$
  PAGE_FALLBACK_PHONE: "+441632960000"
  LAKE_FLUSH_EVENTS: 2000000
  REPORTS: off
  VIGIL_HEARTBEAT_URL: http://127.0.0.1:1/beat
  OIDC_ROLES: ward-nurses=nurse;ward-doctors=physician
  MLLP_CA: /run/vigil/files/ca.pem
  MLLP_CERT: /run/vigil/files/cert.pem
  MLLP_KEY: /run/vigil/files/key.pem
  QUEUE_PREFIX:
env: [{name: AWS_REGION, value: eu-west-2}]
filesSecret: tls
mllp: {enabled: true}
policy: "time_zone: Europe/London"
deployments:
  lag: {role: consumers, replicas: 1, groups: [news2-scoring]}
`)
	mounts := t.TempDir()
	putCertificates(t, mounts+"/files")
	writeFile(t, mounts+"/policy/policy.yaml", rendered.policy())
	for key, value := range map[string]string{
		"POSTGRES": "postgres://vigil:a/b@127.0.0.1:1/vigil", "AMQP": "amqp://vigil:a/b@127.0.0.1:1", "PAGE_WEBHOOK": "http://127.0.0.1:1", "PAGE_SECRET": "a-secret-for-the-pages",
	} {
		writeFile(t, mounts+"/secrets/"+key, value)
	}
	// This does to a value what Kubernetes would.
	inPod := strings.NewReplacer("/run/vigil", mounts, "$$", "$", "$(A)", "expanded")
	for _, name := range []string{"api", "relay", "consumers", "worker", "pager", "lag"} {
		t.Run(name, func(t *testing.T) {
			env := map[string]string{}
			for _, variable := range rendered.container(name).Env {
				env[variable.Name] = inPod.Replace(variable.Value)
			}
			settings, hospital := asServed(t, env, strings.Fields(inPod.Replace(strings.Join(rendered.container(name).Args, " ")))...)
			assert.Equal(t, "Europe/London", hospital.TimeZone.String())
			assert.Equal(t, "Switchboard $(A) $$", settings.PageFallback)
			assert.Equal(t, "+441632960000", settings.PageFallbackPhone)
			assert.Equal(t, 2_000_000, settings.LakeFlushEvents)
			assert.Equal(t, "http://127.0.0.1:1/beat", settings.HeartbeatURL)
			assert.Len(t, settings.OIDCRoles, 2)
			assert.Empty(t, settings.QueuePrefix)
			assert.Equal(t, "eu-west-2", env["AWS_REGION"])
			assert.Equal(t, name == "api", settings.MLLPListen == "0.0.0.0:2575")
			assert.Equal(t, name == "lag", len(settings.Groups) == 1)
		})
	}
}

func TestHelmRefusesASettingThatItMayHaveChanged(t *testing.T) {
	needDeploymentTools(t)
	for _, values := range []string{
		"settings: {PAGE_FALLBACK_PHONE: +441632960000}", "settings: {OIDC_CLIENT_ID: 0123}", "settings: {TEMPORAL_NAMESPACE: no}",
		"settings: {KAFKA: [one, two]}", "settings: {OIDC_ROLES: {N: nurse}}", "image: {tag: 1.10}",
	} {
		_, complaint := helmTemplate(t, values)
		assert.Contains(t, complaint, "must be text", values)
	}
}

func TestHelmIsScrapedByThePrometheusOperator(t *testing.T) {
	needDeploymentTools(t)
	assert.NotContains(t, renderHelm(t, ""), "PodMonitor/vigil")
	assert.Contains(t, renderHelm(t, "", "--api-versions", "monitoring.coreos.com/v1"), "PodMonitor/vigil")
}

func TestTheImageThatIsBuiltIsTheOneThatHelmRuns(t *testing.T) {
	needDeploymentTools(t)
	dockerfile, err := os.ReadFile(repository + "/deployments/Dockerfile")
	require.NoError(t, err)
	built := regexp.MustCompile(`docker build .* -t (\w+) \.`).FindSubmatch(dockerfile)
	require.NotNil(t, built)
	assert.Equal(t, string(built[1])+":latest", renderHelm(t, "").container("api").Image)

	module, err := os.ReadFile(repository + "/go.mod")
	require.NoError(t, err)
	goVersion := regexp.MustCompile(`(?m)^go (\d+\.\d+)`).FindSubmatch(module)
	assert.Contains(t, string(dockerfile), "FROM golang:"+string(goVersion[1])+" ")
}
