//go:build cluster

package cluster

import (
	"encoding/base64"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"

	admissionv1 "k8s.io/api/admission/v1"
	corev1 "k8s.io/api/core/v1"
)

const tokenFolder = "/var/run/secrets/eks.amazonaws.com/serviceaccount"

// startIdentityWebhook changes pods as EKS's does: if the service account names a role, every container gets variables and a token.
// It runs until the cluster ends.
func startIdentityWebhook(t *testing.T) {
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var review admissionv1.AdmissionReview
		var pod corev1.Pod
		if json.NewDecoder(r.Body).Decode(&review) != nil || json.Unmarshal(review.Request.Object.Raw, &pod) != nil {
			http.Error(w, "this is not a review of a pod", http.StatusBadRequest)
			return
		}
		review.Response = &admissionv1.AdmissionResponse{UID: review.Request.UID, Allowed: true}
		role, _ := tryKubectl("", "get", "serviceaccount/"+pod.Spec.ServiceAccountName, `--output=jsonpath={.metadata.annotations.eks\.amazonaws\.com/role-arn}`)
		if role != "" {
			review.Response.PatchType = new(admissionv1.PatchTypeJSONPatch)
			review.Response.Patch, _ = json.Marshal([]map[string]any{{"op": "replace", "path": "/spec", "value": withRole(pod.Spec, role)}})
		}
		_ = json.NewEncoder(w).Encode(review)
	}))
	authority := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})
	apply(t, fmt.Sprintf(`
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata: {name: identity}
webhooks:
  - name: identity.lab.invalid
    admissionReviewVersions: [v1]
    sideEffects: None
    timeoutSeconds: 30
    clientConfig: {url: %q, caBundle: %s}
    objectSelector: {matchLabels: {app.kubernetes.io/component: query}}
    rules: [{apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods]}]`, server.URL, base64.StdEncoding.EncodeToString(authority)))
}

func withRole(pod corev1.PodSpec, role string) corev1.PodSpec {
	for _, containers := range [][]corev1.Container{pod.InitContainers, pod.Containers} {
		for i := range containers {
			containers[i].Env = append(containers[i].Env, corev1.EnvVar{Name: "AWS_REGION", Value: "eu-west-1"},
				corev1.EnvVar{Name: "AWS_ROLE_ARN", Value: role}, corev1.EnvVar{Name: "AWS_WEB_IDENTITY_TOKEN_FILE", Value: tokenFolder + "/token"})
			containers[i].VolumeMounts = append(containers[i].VolumeMounts, corev1.VolumeMount{Name: "aws-iam-token", MountPath: tokenFolder, ReadOnly: true})
		}
	}
	token := corev1.VolumeProjection{ServiceAccountToken: &corev1.ServiceAccountTokenProjection{Audience: "sts.amazonaws.com", Path: "token"}}
	pod.Volumes = append(pod.Volumes, corev1.Volume{Name: "aws-iam-token", VolumeSource: corev1.VolumeSource{
		Projected: &corev1.ProjectedVolumeSource{Sources: []corev1.VolumeProjection{token}},
	}})
	return pod
}

// Earlier steps have had verified answers from these pods.
func webhookChangedThePods(t *testing.T) {
	for _, pod := range queryPods(t) {
		attester := kubectl(t, "get", "pod/"+pod, "--output=jsonpath={.spec.initContainers[0]}")
		expect(t, attester, "role/shards")
		expect(t, attester, tokenFolder)
	}
}
