package app

import (
	"time"

	"github.com/vigil-health/vigil/cmd/vigil/internal/retention"
	"github.com/vigil-health/vigil/internal/events"
	"github.com/vigil-health/vigil/internal/platform/kafka"
	"github.com/vigil-health/vigil/internal/platform/tlsconfig"
)

// Role is a part of Vigil that can be run, and scaled, on its own.
type Role string

// The roles.
const (
	API       Role = "api"
	Relay     Role = "relay"
	Consumers Role = "consumers"
	Worker    Role = "worker"
	Pager     Role = "pager"
)

// AllRoles is the default.
var AllRoles = []Role{API, Relay, Consumers, Worker, Pager}

// Settings are the flags of `vigil serve`. Each has a VIGIL_* variable of the same name.
type Settings struct {
	Roles         []Role   `default:"api,relay,consumers,worker,pager" enum:"api,relay,consumers,worker,pager" help:"Roles to run."`
	Groups        []string `help:"Consumer groups to run in the consumers role (default: all)."`
	Listen        string   `default:"127.0.0.1:8080" help:"Address of the API."`
	MetricsListen string   `default:"127.0.0.1:9464" help:"Address of /metrics, /healthz and /readyz, in every role."`
	Migrate       bool     `default:"true" negatable:"" help:"Bring the database up to date at start."`

	TLS tlsconfig.Files `embed:"" prefix:"tls-" group:"TLS of the API (default: none, for a proxy in front)"`

	// Development is set by `vigil dev`, and allows what is safe only on loopback.
	Development bool `kong:"-"`

	Database `embed:"" group:"Servers"`
	Servers  `embed:"" group:"Servers"`
	Tuning   `embed:""`
}

// Database is the one setting that every command on the server side needs.
type Database struct {
	Postgres string `required:"" placeholder:"URL" help:"Postgres, as postgres://USER:PASSWORD@HOST/DATABASE."`
}

// Servers say where the other dependencies are. `vigil dev` fills these in.
type Servers struct {
	Kafka          []string       `placeholder:"HOST:PORT" help:"Kafka seed brokers."`
	Replication    int16          `name:"kafka-replication" default:"3" help:"Replication factor of new topics."`
	KafkaAccess    kafka.Access   `embed:"" prefix:"kafka-"`
	Temporal       string         `placeholder:"HOST:PORT" help:"Temporal's frontend."`
	TemporalAccess TemporalAccess `embed:"" prefix:"temporal-"`
	AMQP           string         `name:"amqp" placeholder:"URL" help:"RabbitMQ, as amqp://USER:PASSWORD@HOST/VHOST."`
	S3             string         `name:"s3" env:"VIGIL_S3" placeholder:"URL" help:"Object store, as https://ACCESS_KEY:SECRET_KEY@HOST, or https://HOST to use AWS's own settings or a role. Without it there is no lake and no discharge summary."`
	Search         string         `placeholder:"URL" help:"Elasticsearch or OpenSearch. Without it there is no search."`
}

// Tuning are the settings that `vigil dev` and `vigil serve` share.
type Tuning struct {
	Config    string `type:"path" placeholder:"FILE" help:"The hospital's policy, in YAML; see 'vigil policy'. At start it is applied to every process, if it has changed since it last was."`
	PublicURL string `placeholder:"URL" help:"Where people reach Vigil, for the links in pages, sign-in and FHIR. Without it, pages have no link."`

	PagingSettings    `embed:"" group:"Paging"`
	DischargeSettings `embed:"" group:"Discharge summaries"`
	SearchSettings    `embed:"" group:"Search and the lake"`
	LakeSettings      `embed:"" group:"Search and the lake"`
	ReportSettings    `embed:"" group:"Quality reports"`
	RecoverySettings  `embed:"" group:"Recovery"`
	SignInSettings    `embed:"" group:"The board and sign-in"`
	HL7Settings       `embed:"" group:"HL7 and FHIR"`
	OutboundSettings  `embed:"" group:"Sending to the record system"`
	Keep              retention.Periods `embed:"" prefix:"keep-" group:"Retention"`

	OTLP        string `name:"otlp" placeholder:"URL" help:"OpenTelemetry collector that takes traces over HTTP, such as http://collector:4318."`
	Profiling   bool   `help:"Serve Go's profiles at /debug/pprof/, beside the metrics."`
	IntakeLimit int64  `group:"Names and sizes" default:"256" help:"Most requests from senders that one process has in hand; more are answered 429. No one sender may have them all."`

	Partitions        int32                   `group:"Names and sizes" name:"kafka-partitions" default:"6" help:"Partitions of new topics. Changing it later would reorder events."`
	KafkaPrefix       string                  `group:"Names and sizes" help:"Start of every topic and group name."`
	TopicNames        map[events.Topic]string `group:"Names and sizes" placeholder:"STANDARD=OWN;..." help:"Other names for topics."`
	QueuePrefix       string                  `group:"Names and sizes" help:"Start of every RabbitMQ queue name."`
	TemporalNamespace string                  `group:"Names and sizes" default:"default" help:"Temporal namespace."`
	RelayBatch        int32                   `group:"Names and sizes" default:"500" help:"Most events that the relay sends at once."`
	RelayPoll         time.Duration           `group:"Names and sizes" default:"1s" help:"How often the relay looks for events if nothing wakes it."`
}
