// Package progress turns the outcome of a reconciliation into conditions and events.
package progress

import (
	"errors"
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/events"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// The conditions, as kstatus and so Helm, Flux and Argo CD read them.
const (
	ConditionReady   = "Ready"
	ConditionStalled = "Stalled"
)

// The API server takes no longer note in an event.
const maxMessageBytes = 1000

// Hold is why an object is not ready, when that is nobody's bug. It is an error so that any step can return it.
type Hold struct { //nolint:errname // It reads better as an outcome.
	Reason, Message string
	// NeedsPerson is false if time alone will mend it.
	NeedsPerson bool
}

func (h *Hold) Error() string { return h.Message }

// Waiting is for what will pass by itself.
func Waiting(reason, format string, arguments ...any) error {
	return &Hold{reason, fmt.Sprintf(format, arguments...), false}
}

// Stalled is for what someone must mend.
func Stalled(reason, format string, arguments ...any) error {
	return &Hold{reason, fmt.Sprintf(format, arguments...), true}
}

// Reason is that of the Ready condition, or empty.
func Reason(conditions []metav1.Condition) string {
	if ready := meta.FindStatusCondition(conditions, ConditionReady); ready != nil {
		return ready.Reason
	}
	return ""
}

// Report sets the conditions, and records an event when their reason changes. An outcome of nil is ready,
// for the reason given. It returns the outcome if that is a failure, which should be tried again.
func Report(recorder events.EventRecorder, object client.Object, conditions *[]metav1.Condition, outcome error, readyReason string) error {
	ready := metav1.Condition{Type: ConditionReady, Status: metav1.ConditionTrue, Reason: readyReason, ObservedGeneration: object.GetGeneration()}
	hold, isHold := errors.AsType[*Hold](outcome)
	if outcome != nil && !isHold {
		hold = &Hold{Reason: "Error", Message: outcome.Error()}
	}
	if hold != nil {
		message := strings.ToValidUTF8(hold.Message[:min(len(hold.Message), maxMessageBytes)], "")
		ready.Status, ready.Reason, ready.Message = metav1.ConditionFalse, hold.Reason, message
	}

	kind := corev1.EventTypeNormal
	if hold != nil && hold.NeedsPerson {
		stalled := ready
		stalled.Type, stalled.Status, kind = ConditionStalled, metav1.ConditionTrue, corev1.EventTypeWarning
		meta.SetStatusCondition(conditions, stalled)
	} else {
		meta.RemoveStatusCondition(conditions, ConditionStalled)
	}
	if Reason(*conditions) != ready.Reason {
		recorder.Eventf(object, nil, kind, ready.Reason, "Reconcile", "%s", strings.TrimSuffix(ready.Reason+": "+ready.Message, ": "))
	}
	meta.SetStatusCondition(conditions, ready)
	if isHold {
		return nil
	}
	return outcome
}
