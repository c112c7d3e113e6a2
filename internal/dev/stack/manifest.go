package stack

import "github.com/vigil-health/vigil/internal/platform/auth"

// Manifest is the content of dev.json. Scripts read it: add keys, and rename none.
type Manifest struct {
	API        string `json:"api"`
	Metrics    string `json:"metrics"`
	TemporalUI string `json:"temporal_ui"`
	Postgres   string `json:"postgres"`
	AMQP       string `json:"amqp"`
	Search     string `json:"search"`
	S3         string `json:"s3"`
	MLLP       string `json:"mllp"`
	Kafka      string `json:"kafka"`
	Temporal   string `json:"temporal"`

	Tokens map[auth.Role]auth.Token `json:"tokens"`
	PIDs   map[ServerName]int       `json:"pids"`
}
