package kafka

import (
	"context"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/vigil-health/vigil/internal/platform/version"
)

// oldest lets an idempotent producer go on after a broker has forgotten it, by version 3 of InitProducerID.
var oldest = version.Oldest{Server: "Kafka", Release: "2.5"}

// CheckVersion fails with version.TooOld, or because the cluster cannot be asked. A broker tells only which requests it knows.
func CheckVersion(ctx context.Context, client *kgo.Client) error {
	request := kmsg.NewPtrApiVersionsRequest()
	request.ClientSoftwareName = "vigil"
	request.ClientSoftwareVersion = "0"
	response, err := request.RequestWith(ctx, client)
	if err != nil {
		return err
	}
	for _, known := range response.ApiKeys {
		if known.ApiKey == kmsg.InitProducerID.Int16() && known.MaxVersion < 3 {
			return version.TooOld{Oldest: oldest, Found: "older"}
		}
	}
	return nil
}
