package datasets

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"

	appsv1 "k8s.io/api/apps/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	quothv1 "quoth.invalid/quoth/operator/api/v1"
	"quoth.invalid/quoth/operator/internal/progress"
)

const fieldOwner = client.FieldOwner("quoth-operator")

// revision records what was applied to an object. A different UID or generation shows that someone has changed the object since.
type revision struct {
	content    [sha256.Size]byte
	uid        types.UID
	generation string
}

// converge applies the plan's objects, and deletes any others that the Dataset owns once their pods are not needed.
func (r *Reconciler) converge(ctx context.Context, plan *plan, replicas []replica) error {
	existing, err := r.owned(ctx, plan.dataset)
	if err != nil {
		return err
	}
	objects := plan.objects()
	handover := plan.handover(objects, existing, replicas)
	for _, object := range objects {
		if running, exists := existing[key(object)].(*appsv1.Deployment); exists {
			wanted := object.(*appsv1.Deployment)
			// With an autoscaler, keep the running count. Leaving the field out would reset it to one.
			wanted.Spec.Replicas = cmp.Or(wanted.Spec.Replicas, running.Spec.Replicas)
			keepKeys(wanted, running)
		}
		if err := r.apply(ctx, object, existing[key(object)]); apierrors.IsInvalid(err) {
			return progress.Stalled("Invalid", "%v", err)
		} else if err != nil {
			return err
		}
		delete(existing, key(object))
	}
	for key, object := range existing {
		if handover.stillNeeds(object) {
			continue
		}
		if err := client.IgnoreNotFound(r.Delete(ctx, object)); err != nil {
			return err
		}
		r.applied.Delete(key)
	}
	return nil
}

func (r *Reconciler) owned(ctx context.Context, dataset *quothv1.Dataset) (map[string]client.Object, error) {
	owned := map[string]client.Object{}
	collect := func(item runtime.Object) error {
		if object := item.(client.Object); metav1.IsControlledBy(object, dataset) {
			owned[key(object)] = object
		}
		return nil
	}
	for _, list := range []client.ObjectList{
		&appsv1.DeploymentList{}, &corev1.ServiceList{}, &policyv1.PodDisruptionBudgetList{}, &autoscalingv2.HorizontalPodAutoscalerList{},
	} {
		if err := r.List(ctx, list, client.InNamespace(dataset.Namespace), Labels(dataset)); err != nil {
			return nil, err
		}
		if err := meta.EachListItem(list, collect); err != nil {
			return nil, err
		}
	}
	return owned, nil
}

// apply sends nothing if nothing would change, since a Dataset is reconciled whenever any of its shards changes.
func (r *Reconciler) apply(ctx context.Context, object, existing client.Object) error {
	text, err := json.Marshal(object)
	if err != nil {
		return err
	}
	if last, known := r.applied.Load(key(object)); known && existing != nil && last == revisionOf(existing, text) {
		return nil
	}
	kind, err := r.GroupVersionKindFor(object)
	if err != nil {
		return err
	}
	fields := &unstructured.Unstructured{}
	if fields.Object, err = runtime.DefaultUnstructuredConverter.ToUnstructured(object); err != nil {
		return err
	}
	fields.SetGroupVersionKind(kind)
	delete(fields.Object, "status")
	if err := r.Apply(ctx, client.ApplyConfigurationFromUnstructured(fields), fieldOwner, client.ForceOwnership); err != nil {
		return err
	}
	r.applied.Store(key(object), revisionOf(fields, text))
	return nil
}

func revisionOf(object client.Object, content []byte) revision {
	// A Service has no generation. Its resource version will do, since its status never changes.
	generation := object.GetResourceVersion()
	if object.GetGeneration() > 0 {
		generation = fmt.Sprint(object.GetGeneration())
	}
	return revision{sha256.Sum256(content), object.GetUID(), generation}
}

func key(object client.Object) string { return fmt.Sprintf("%T/%s", object, object.GetName()) }
