// Package progress turns the outcome of a reconciliation into conditions and events.
package progress

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/events"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
)

// These conditions follow kstatus, the convention that Helm, Flux and Argo CD understand.
const (
	ConditionReady   = "Ready"
	ConditionStalled = "Stalled"
)

// The API server refuses an event whose note is much longer than this.
const maxMessageBytes = 1000

// NotReadyError is an expected reason for an object not to be ready, as opposed to a failure of the operator.
type NotReadyError struct {
	Reason, Message string
	// IsStalled is true if a person must act, and false if waiting is enough.
	IsStalled bool
}

func (e *NotReadyError) Error() string { return e.Message }

// Waiting reports a state that will pass by itself.
func Waiting(reason, format string, arguments ...any) error {
	return &NotReadyError{reason, fmt.Sprintf(format, arguments...), false}
}

// Stalled reports a state that a person must fix.
func Stalled(reason, format string, arguments ...any) error {
	return &NotReadyError{reason, fmt.Sprintf(format, arguments...), true}
}

// Reason returns the reason of the Ready condition, or an empty string.
func Reason(conditions []metav1.Condition) string {
	if ready := meta.FindStatusCondition(conditions, ConditionReady); ready != nil {
		return ready.Reason
	}
	return ""
}

// Report sets the conditions Ready and Stalled, as ReportCondition does.
func Report(recorder events.EventRecorder, object client.Object, conditions *[]metav1.Condition, outcome error, readyReason string) error {
	failure := ReportCondition(recorder, object, conditions, ConditionReady, outcome, readyReason)
	if notReady, isNotReady := errors.AsType[*NotReadyError](outcome); isNotReady && notReady.IsStalled {
		stalled := *meta.FindStatusCondition(*conditions, ConditionReady)
		stalled.Type, stalled.Status, stalled.LastTransitionTime = ConditionStalled, metav1.ConditionTrue, metav1.Time{}
		meta.SetStatusCondition(conditions, stalled)
	} else {
		meta.RemoveStatusCondition(conditions, ConditionStalled)
	}
	return failure
}

// ReportCondition sets one condition, and records an event when its reason changes. A nil outcome makes it true,
// with trueReason. Any outcome but a NotReadyError is returned, so that the reconciliation is retried.
func ReportCondition(recorder events.EventRecorder, object client.Object, conditions *[]metav1.Condition, name string, outcome error, trueReason string) error {
	condition := metav1.Condition{Type: name, Status: metav1.ConditionTrue, Reason: trueReason, ObservedGeneration: object.GetGeneration()}
	notReady, isNotReady := errors.AsType[*NotReadyError](outcome)
	if outcome != nil && !isNotReady {
		notReady = &NotReadyError{Reason: "Error", Message: outcome.Error()}
	}
	kind := corev1.EventTypeNormal
	if notReady != nil {
		condition.Status, condition.Reason, condition.Message = metav1.ConditionFalse, notReady.Reason, Shorten(notReady.Message)
		if notReady.IsStalled {
			kind = corev1.EventTypeWarning
		}
	}
	if before := meta.FindStatusCondition(*conditions, name); before == nil || before.Reason != condition.Reason {
		recorder.Eventf(object, nil, kind, condition.Reason, "Reconcile", "%s", strings.TrimSuffix(condition.Reason+": "+condition.Message, ": "))
	}
	meta.SetStatusCondition(conditions, condition)
	if isNotReady {
		return nil
	}
	return outcome
}

// Shorten cuts a message to fit in an event.
func Shorten(message string) string {
	return strings.ToValidUTF8(message[:min(len(message), maxMessageBytes)], "")
}

// Finish ends a reconciliation. It saves the status if that has changed, and asks for the next reconciliation:
// with backoff after a failure, and otherwise after the given time.
func Finish(ctx context.Context, kube client.Client, before, object client.Object, failure error, again time.Duration) (reconcile.Result, error) {
	if !equality.Semantic.DeepEqual(before, object) {
		failure = errors.Join(failure, client.IgnoreNotFound(kube.Status().Patch(ctx, object, client.MergeFrom(before))))
	}
	if failure != nil {
		return reconcile.Result{}, failure
	}
	return reconcile.Result{RequeueAfter: again}, nil
}
