package stack

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"time"

	"github.com/goccy/go-yaml"
	"github.com/gofrs/flock"

	"github.com/vigil-health/vigil/deployments"
)

// condaPackage is an entry of deployments/servers.yaml.
type condaPackage struct {
	Package string `yaml:"package"`
	Program string `yaml:"program"`
	Suits   string `yaml:"suits"`
}

// CacheDir is where servers are installed. Root's home is closed to the user that Postgres must run as.
func CacheDir() (string, error) {
	if dir := os.Getenv("VIGIL_CACHE"); dir != "" {
		return filepath.Abs(dir)
	}
	if os.Geteuid() == 0 {
		return "/var/cache/vigil", nil
	}
	dir, err := os.UserCacheDir()
	return filepath.Join(dir, "vigil"), err
}

// Program returns the path of a server's main program, installing it if need be.
func (s *Stack) Program(ctx context.Context, name ServerName) (string, error) {
	var packages map[ServerName]condaPackage
	list, err := deployments.Local.ReadFile("servers.yaml")
	if err != nil {
		return "", err
	}
	if err := yaml.Unmarshal(list, &packages); err != nil {
		return "", err
	}
	wanted := packages[name]
	if program, found := wanted.onPath(ctx); found {
		return program, nil
	}
	prefix, err := s.installOnce(ctx, strings.ReplaceAll(wanted.Package, "=", "-"), func(prefix string) (*exec.Cmd, error) {
		for _, installer := range []string{"micromamba", "mamba", "conda"} {
			if path, err := exec.LookPath(installer); err == nil {
				return exec.CommandContext(ctx, path, "create", "--yes", "--quiet", "--prefix", prefix,
					"--override-channels", "--channel", "conda-forge", wanted.Package), nil
			}
		}
		return nil, errors.New("none of micromamba, mamba and conda is on PATH: install micromamba (https://mamba.readthedocs.io) and run this again")
	})
	if err != nil {
		return "", err
	}
	return filepath.Join(prefix, "bin", wanted.Program), nil
}

func (p condaPackage) onPath(ctx context.Context) (string, bool) {
	if p.Suits == "" {
		return "", false
	}
	program, err := exec.LookPath(p.Program)
	if err != nil {
		return "", false
	}
	// A server's other programs are beside the real file, not beside a link to it.
	program, err = filepath.EvalSymlinks(program)
	if err != nil {
		return "", false
	}
	if os.Geteuid() == 0 && !openToAll(filepath.Dir(program)) {
		return "", false
	}
	version, err := exec.CommandContext(ctx, program, "--version").Output()
	return program, err == nil && regexp.MustCompile(p.Suits).Match(version)
}

// installOnce fills a folder of the cache. Other processes wait their turn, and an interrupted install starts afresh.
func (s *Stack) installOnce(ctx context.Context, name string, installer func(dir string) (*exec.Cmd, error)) (dir string, err error) {
	defer func() {
		if err != nil {
			err = fmt.Errorf("install %s: %w", name, err)
		}
	}()
	cache, err := CacheDir()
	if err != nil {
		return "", err
	}
	dir = filepath.Join(cache, name)
	marker := filepath.Join(dir, ".installed")
	if _, err := os.Stat(marker); err == nil {
		return dir, nil
	}
	if err := os.MkdirAll(cache, 0o755); err != nil { //nolint:gosec // An unprivileged server must read its programs.
		return "", err
	}
	// One lock for all, because the installers share a download cache.
	lock := flock.New(filepath.Join(cache, "lock"))
	if _, err := lock.TryLockContext(ctx, pollInterval); err != nil {
		return "", err
	}
	defer lock.Close()
	if _, err := os.Stat(marker); err == nil {
		return dir, nil
	}
	if err := os.RemoveAll(dir); err != nil {
		return "", err
	}
	command, err := installer(dir)
	if err != nil {
		return "", err
	}
	s.say("Installing %s into %s, once", name, cache)
	started := time.Now()
	if output, err := command.CombinedOutput(); err != nil {
		return "", fmt.Errorf("%s: %w\n%s", filepath.Base(command.Path), err, lastLines(output))
	}
	s.say("Installed %s in %s", name, time.Since(started).Round(time.Second))
	return dir, os.WriteFile(marker, nil, 0o600)
}

func lastLines(output []byte) string {
	const shown = 15
	lines := strings.Split(strings.TrimSpace(string(output)), "\n")
	return "    " + strings.Join(lines[max(len(lines)-shown, 0):], "\n    ")
}
