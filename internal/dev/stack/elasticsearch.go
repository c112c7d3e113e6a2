package stack

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
)

const elasticsearchVersion = "8.19.4"

// Elasticsearch starts the minimal server that Elastic publishes for tests, which has no optional module. It needs Java 17 and Maven.
func (s *Stack) Elasticsearch(ctx context.Context) (*Server, error) {
	port, err := s.Port("Elasticsearch", AnyPort)
	if err != nil {
		return nil, err
	}
	peerPort, err := s.Port("Elasticsearch's peers", AnyPort)
	if err != nil {
		return nil, err
	}
	dir, err := s.unprivilegedDir(SearchServer)
	if err != nil {
		return nil, err
	}
	release, err := s.installElasticsearch(ctx)
	if err != nil {
		return nil, err
	}
	// The server writes in its home, so each has a copy.
	home := filepath.Join(dir, "home")
	if err := os.CopyFS(home, os.DirFS(release)); err != nil {
		return nil, err
	}
	config := fmt.Appendf(nil, searchConfig+"xpack.security.enabled: false\n", Loopback, port, peerPort)
	if err := os.WriteFile(filepath.Join(home, "config", "elasticsearch.yml"), config, 0o600); err != nil {
		return nil, err
	}
	temporary := filepath.Join(dir, "tmp")
	if err := os.Mkdir(temporary, 0o700); err != nil {
		return nil, err
	}
	if err := giveAllToUnprivileged(dir); err != nil {
		return nil, err
	}
	java, err := exec.LookPath("java")
	if err != nil {
		return nil, err
	}
	java, err = filepath.EvalSymlinks(java)
	if err != nil {
		return nil, err
	}
	url := "http://" + port.Address()
	return s.start(ctx, SearchServer, url, recipe{
		command: []string{"bash", filepath.Join(home, "bin", "elasticsearch")},
		env: []string{
			"ES_JAVA_HOME=" + filepath.Dir(filepath.Dir(java)), "ES_TMPDIR=" + temporary,
			"ES_JAVA_OPTS=-Xms512m -Xmx512m -XX:TieredStopAtLevel=1 -Djava.net.preferIPv4Stack=true",
		},
		dir: dir, user: unprivileged(), stop: syscall.SIGTERM, orphaned: "KILL",
		ready: answers(url + "/_cluster/health?wait_for_status=yellow&timeout=1s"),
	})
}

func (s *Stack) installElasticsearch(ctx context.Context) (release string, err error) {
	const name = "elasticsearch-" + elasticsearchVersion
	dir, err := s.installOnce(ctx, name, func(dir string) (*exec.Cmd, error) {
		if _, err := exec.LookPath("mvn"); err != nil {
			return nil, errors.New("mvn is not on PATH: Elasticsearch needs Maven and Java 17")
		}
		if err := os.MkdirAll(dir, 0o700); err != nil {
			return nil, err
		}
		command := exec.CommandContext(ctx, "mvn", "--batch-mode", "--quiet", "org.apache.maven.plugins:maven-dependency-plugin:3.8.1:unpack",
			"-Dartifact=org.elasticsearch.distribution.integ-test-zip:elasticsearch:"+elasticsearchVersion+":zip", "-DoutputDirectory=.")
		command.Dir = dir
		return command, nil
	})
	return filepath.Join(dir, name), err
}
