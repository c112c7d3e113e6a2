package cli

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/vigil-health/vigil/cmd/vigil/internal/app"
	"github.com/vigil-health/vigil/internal/policy"
	"github.com/vigil-health/vigil/internal/testkit/testenv"
)

const repository = "../../../.."

func needDeploymentTools(t *testing.T) {
	if os.Getenv("VIGIL_TEST_DEPLOYMENTS") == "" {
		t.Skip("VIGIL_TEST_DEPLOYMENTS is not set")
	}
}

// output runs a tool with only the given variables. If it fails, the complaint is what it said.
func output(t *testing.T, env []string, program string, args ...string) (printed []byte, complaint string) {
	t.Helper()
	command := exec.CommandContext(t.Context(), program, args...)
	command.Env = append([]string{"PATH=" + os.Getenv("PATH"), "HOME=" + t.TempDir()}, env...)
	var stderr strings.Builder
	command.Stderr = &stderr
	printed, err := command.Output()
	if err != nil {
		return nil, err.Error() + ": " + stderr.String()
	}
	return printed, ""
}

func writeFile(t *testing.T, path, content string) string {
	require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o700))
	require.NoError(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

// putCertificates leaves ca.pem, cert.pem and key.pem in a folder.
func putCertificates(t *testing.T, dir string) {
	made := testenv.Certificate(t)
	for name, path := range map[string]string{"ca.pem": made.CA, "cert.pem": made.Cert, "key.pem": made.Key} {
		content, err := os.ReadFile(path)
		require.NoError(t, err)
		writeFile(t, filepath.Join(dir, name), string(content))
	}
}

// asServed takes a container's variables and arguments as `vigil serve` does, up to where it would reach a server.
func asServed(t *testing.T, env map[string]string, args ...string) (app.Settings, *policy.Policy) {
	t.Helper()
	for name, value := range env {
		t.Setenv(name, value)
	}
	var parsed commands
	_, err := newParser(&parsed).Parse(args)
	require.NoError(t, err)
	hospital, err := policy.Load(parsed.Serve.Config)
	require.NoError(t, err)
	vigil, err := app.New(parsed.Serve.Settings, "test")
	require.NoError(t, err)
	vigil.Close()
	return parsed.Serve.Settings, hospital
}

// servedFlags gives the flags of `vigil serve`, by their variables.
func servedFlags(t *testing.T) (variables []string) {
	for _, command := range newParser(&commands{}).Model.Children {
		if command.Name == "serve" {
			for _, flag := range command.Flags {
				variables = append(variables, flag.Envs...)
			}
		}
	}
	require.Contains(t, variables, "VIGIL_POSTGRES")
	return variables
}

type composeService struct {
	// Environment has nil for a variable that is passed on but not set.
	Environment map[string]*string
	WorkingDir  string `json:"working_dir"`
	Volumes     []struct{ Source, Target string }
	Ports       []struct {
		HostIP string `json:"host_ip"`
		Target int
	}
}

func (s composeService) env() map[string]string {
	set := map[string]string{}
	for name, value := range s.Environment {
		if value != nil {
			set[name] = *value
		}
	}
	return set
}

// composeNeeds is the least that the docs say to set.
var composeNeeds = []string{
	"POSTGRES_PASSWORD=a/b+c", "RABBITMQ_PASSWORD=a/b+c", "ELASTIC_PASSWORD=a/b+c", "S3_PASSWORD=a/b+c", "GRAFANA_PASSWORD=a/b+c",
	"VIGIL_PAGE_WEBHOOK=http://127.0.0.1:1/pages", "VIGIL_PAGE_SECRET=a-secret-for-the-pages", "VIGIL_PAGE_FALLBACK=Switchboard",
	"VIGIL_REPORT_KEY=twenty-four-characters-or-more",
}

func renderCompose(t *testing.T, dir string, shell []string) map[string]composeService {
	printed, complaint := output(t, shell, "docker-compose", "--file", repository+"/deployments/compose.yaml", "--project-directory", dir, "config", "--format", "json")
	require.Empty(t, complaint)
	var project struct{ Services map[string]composeService }
	require.NoError(t, json.Unmarshal(printed, &project))
	return project.Services
}

func TestComposeStartsVigilWithTheLeastThatItAsksFor(t *testing.T) {
	needDeploymentTools(t)
	services := renderCompose(t, t.TempDir(), composeNeeds)
	settings, _ := asServed(t, services["vigil"].env(), "serve")
	assert.Empty(t, settings.MLLPListen)
	for _, address := range []string{settings.Postgres, settings.Kafka[0], settings.Temporal, settings.AMQP, settings.Search, settings.S3} {
		host, _, _ := strings.Cut(strings.ReplaceAll(address[strings.LastIndex(address, "@")+1:], "/", ":"), ":")
		assert.Contains(t, services, host)
	}
	for name, service := range services {
		for _, port := range service.Ports {
			assert.Equal(t, "127.0.0.1", port.HostIP, name)
		}
	}
}

func TestComposePassesOnAPolicyRolesAndMLLP(t *testing.T) {
	needDeploymentTools(t)
	dir := t.TempDir()
	files := filepath.Join(dir, "files")
	putCertificates(t, files)
	writeFile(t, filepath.Join(files, "hospital.yaml"), "time_zone: Europe/London")
	writeFile(t, filepath.Join(files, "client-secret"), "from a file\n")
	writeFile(t, filepath.Join(dir, ".env"), strings.Join(composeNeeds, "\n")+`
VIGIL_CONFIG=hospital.yaml
VIGIL_OIDC_ROLES=ward-nurses=nurse;ward-doctors=physician
VIGIL_OIDC_CLIENT_SECRET_FILE=client-secret
VIGIL_HEARTBEAT_URL=http://127.0.0.1:1/beat
VIGIL_MLLP_CA=ca.pem
VIGIL_MLLP_CERT=cert.pem
VIGIL_MLLP_KEY=key.pem
`)
	vigil := renderCompose(t, dir, nil)["vigil"]
	require.Len(t, vigil.Volumes, 1)
	require.Equal(t, vigil.WorkingDir, vigil.Volumes[0].Target)
	t.Chdir(vigil.Volumes[0].Source)
	settings, hospital := asServed(t, vigil.env(), "serve")
	assert.Equal(t, "Europe/London", hospital.TimeZone.String())
	assert.Len(t, settings.OIDCRoles, 2)
	assert.EqualValues(t, "from a file", settings.OIDCClientSecret)
	assert.Equal(t, "http://127.0.0.1:1/beat", settings.HeartbeatURL)
	assert.Equal(t, "0.0.0.0:2575", settings.MLLPListen)
	assert.Equal(t, 2575, vigil.Ports[1].Target)
}

func TestComposePassesOnEverySettingInTheShell(t *testing.T) {
	needDeploymentTools(t)
	shell := slices.Clone(composeNeeds)
	for _, variable := range servedFlags(t) {
		shell = append(shell, variable+"=given")
	}
	passed := renderCompose(t, t.TempDir(), shell)["vigil"].env()
	missing := slices.DeleteFunc(servedFlags(t), func(variable string) bool {
		return passed[variable] == "given" || strings.HasSuffix(variable, "LISTEN")
	})
	assert.Empty(t, missing, "add these to x-settings in compose.yaml")
}
