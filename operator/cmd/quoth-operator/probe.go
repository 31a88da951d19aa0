package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	quothv1 "quoth.invalid/quoth/operator/api/v1"
	"quoth.invalid/quoth/operator/internal/progress"
	"quoth.invalid/quoth/operator/internal/settings"
)

// This is less than the five minutes that `helm test` waits, so that the test can show why a Dataset is not ready.
const probeTimeout = 4 * time.Minute

func probe(ctx context.Context, kube client.Client, arguments []string) error {
	for deadline := time.Now().Add(probeTimeout); ; time.Sleep(time.Second) {
		var datasets quothv1.DatasetList
		if err := kube.List(ctx, &datasets); err != nil {
			return err
		}
		if len(datasets.Items) == 0 {
			return errors.New("there is no Dataset to look anything up in")
		}
		var names []string
		var unready error
		for _, dataset := range datasets.Items {
			names = append(names, dataset.LogName())
			if ready := meta.FindStatusCondition(dataset.Status.Conditions, progress.ConditionReady); ready == nil {
				unready = errors.Join(unready, fmt.Errorf("the operator has not seen the Dataset %s", dataset.Name))
			} else if ready.Status != metav1.ConditionTrue {
				unready = errors.Join(unready, fmt.Errorf("the Dataset %s is not ready: %s", dataset.Name, ready.Message))
			}
		}
		if unready == nil {
			command := exec.CommandContext(ctx, settings.CLI, slices.Concat([]string{"probe", "--config", settings.ClientConfig}, arguments, names)...)
			command.Stdout, command.Stderr = os.Stdout, os.Stderr
			return command.Run()
		}
		if time.Now().After(deadline) {
			return unready
		}
	}
}
