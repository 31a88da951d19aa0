package clijob

import (
	"fmt"
	"testing"

	"quoth.invalid/quoth/operator/internal/settings"
)

func TestAPruningJobGetsOnlyTheStoresSecret(t *testing.T) {
	for store, wanted := range map[string]string{
		"http://quoth-store:7881": "[prune --store=http://quoth-store:7881 --store-token=/etc/quoth-store/token] [volume pruner]",
		"s3://shards":             "[prune --store=s3://shards] [variables pruner]",
	} {
		runner := Runner{Settings: &settings.Settings{Query: settings.Query{Store: store}, Prune: settings.Prune{Secret: "pruner"}}}
		pod := runner.job(CliJob{Arguments: []string{"prune"}, Prunes: true}).Spec.Template.Spec
		var secrets []string
		for _, volume := range pod.Volumes {
			if volume.Secret != nil {
				secrets = append(secrets, "volume", volume.Secret.SecretName)
			}
		}
		for _, variables := range pod.Containers[0].EnvFrom {
			secrets = append(secrets, "variables", variables.SecretRef.Name)
		}
		if found := fmt.Sprint(pod.Containers[0].Args, secrets); found != wanted {
			t.Errorf("for %s, the Job has %s", store, found)
		}
	}
}
