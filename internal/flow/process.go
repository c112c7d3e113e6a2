package flow

// Process is something that is open in Postgres, as its workflow is started.
type Process struct {
	ID       string
	Workflow string
	Queue    string
	// Summary is shown in Temporal's Web UI.
	Summary string
	Input   any
}
