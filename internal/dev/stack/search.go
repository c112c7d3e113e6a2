package stack

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"syscall"
)

// SearchServer is the name of the search server.
const SearchServer ServerName = "search"

// Search starts OpenSearch, which stands in for Elasticsearch. Its address is a URL.
func (s *Stack) Search(ctx context.Context) (*Server, error) {
	_, start, err := s.PlanSearch()
	if err != nil {
		return nil, err
	}
	return start(ctx)
}

// PlanSearch gives the search server's URL at once, so that nothing need wait for its slow start.
func (s *Stack) PlanSearch() (url string, start func(context.Context) (*Server, error), err error) {
	port, err := s.Port("OpenSearch", 19200)
	if err != nil {
		return "", nil, err
	}
	peerPort, err := s.Port("OpenSearch's peers", AnyPort)
	if err != nil {
		return "", nil, err
	}
	dir, err := s.unprivilegedDir(SearchServer)
	if err != nil {
		return "", nil, err
	}
	url = "http://" + port.Address()
	return url, func(ctx context.Context) (*Server, error) {
		program, err := s.Program(ctx, SearchServer)
		if err != nil {
			return nil, err
		}
		prefix := filepath.Dir(filepath.Dir(program))
		release := filepath.Join(prefix, "libexec", "opensearch")
		if err := makeSearchHome(dir, release, fmt.Sprintf(searchConfig, Loopback, port, peerPort)); err != nil {
			return nil, fmt.Errorf("set up OpenSearch's folder: %w", err)
		}
		// The stock script would start five more JVMs, only to work out this command.
		command := []string{
			filepath.Join(prefix, "lib", "jvm", "bin", "java"), "-Xms512m", "-Xmx512m", "-XX:+UseSerialGC", "-XX:+ExitOnOutOfMemoryError",
			"-XX:TieredStopAtLevel=1", "-XX:ReservedCodeCacheSize=128m", "-XX:-UsePerfData", "--enable-native-access=ALL-UNNAMED",
			"-javaagent:" + filepath.Join(release, "agent", "opensearch-agent.jar"),
			"-Djava.net.preferIPv4Stack=true", "-Dio.netty.noUnsafe=true", "-Dlog4j2.disable.jmx=true", "-Dlog4j.shutdownHookEnabled=false",
			"-Djava.io.tmpdir=" + filepath.Join(dir, "tmp"), "-Dopensearch.path.home=" + dir, "-Dopensearch.path.conf=" + filepath.Join(dir, "config"),
			"-cp", filepath.Join(release, "lib", "*"), "org.opensearch.bootstrap.OpenSearch",
		}
		return s.start(ctx, SearchServer, url, recipe{
			command: command, dir: dir, user: unprivileged(), stop: syscall.SIGTERM, orphaned: "KILL", slow: true, background: true,
			ready: answers(url + "/_cluster/health?wait_for_status=yellow&timeout=1s"),
		})
	}, nil
}

// makeSearchHome gives the server a home with only the modules that Vigil uses, since loading the rest is much of its start.
func makeSearchHome(dir, release, config string) error {
	for _, folder := range []string{"config", "modules", "tmp"} {
		if err := os.RemoveAll(filepath.Join(dir, folder)); err != nil {
			return err
		}
		if err := os.Mkdir(filepath.Join(dir, folder), 0o700); err != nil {
			return err
		}
	}
	for _, module := range []string{"analysis-common", "lang-painless", "reindex", "transport-netty4"} {
		if err := os.CopyFS(filepath.Join(dir, "modules", module), os.DirFS(filepath.Join(release, "modules", module))); err != nil {
			return err
		}
	}
	if err := os.WriteFile(filepath.Join(dir, "config", "opensearch.yml"), []byte(config), 0o600); err != nil {
		return err
	}
	if err := os.WriteFile(filepath.Join(dir, "config", "log4j2.properties"), []byte(searchLogging), 0o600); err != nil {
		return err
	}
	return giveAllToUnprivileged(dir)
}

const searchConfig = `cluster.name: vigil
node.name: vigil
discovery.type: single-node
network.host: %s
http.port: %s
transport.port: %s
cluster.routing.allocation.disk.threshold_enabled: false
`

const searchLogging = `appender.console.type = Console
appender.console.name = console
appender.console.layout.type = PatternLayout
appender.console.layout.pattern = %d{ISO8601} %p %c{1.} %m%n
rootLogger.level = warn
rootLogger.appenderRef.console.ref = console
`
