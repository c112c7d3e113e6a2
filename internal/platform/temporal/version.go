package temporal

import (
	"context"

	"go.temporal.io/api/workflowservice/v1"
	"go.temporal.io/sdk/client"

	"github.com/vigil-health/vigil/internal/platform/version"
)

// oldest has schedules on by default, and search attributes on an SQL database.
var oldest = version.Oldest{Server: "Temporal", Release: "1.20"}

// CheckVersion fails with version.TooOld, or because the server cannot be asked.
func CheckVersion(ctx context.Context, temporalClient client.Client) error {
	info, err := temporalClient.WorkflowService().GetSystemInfo(ctx, &workflowservice.GetSystemInfoRequest{})
	if err != nil {
		return err
	}
	return oldest.Check(info.GetServerVersion())
}
