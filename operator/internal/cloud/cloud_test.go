package cloud

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	quothv1 "quoth.invalid/quoth/operator/api/v1"
)

// One server on loopback stands for both clouds, and for the service that gives a Google machine its tokens.
func standIn(t *testing.T) *Client {
	routes := http.NewServeMux()
	routes.HandleFunc("GET /{$}", func(w http.ResponseWriter, r *http.Request) {
		signature := r.Header.Get("Authorization")
		if !strings.Contains(signature, "Credential=ID/") || !strings.Contains(signature, "/eu-west-1/ec2/aws4_request") ||
			r.URL.RawQuery != "Action=GetInstanceTpmEkPub&InstanceId=i-0abc&KeyFormat=der&KeyType=rsa-2048&Version=2016-11-15" {
			http.Error(w, "<Code>InvalidInstanceID.NotFound</Code>", http.StatusBadRequest)
			return
		}
		_, _ = fmt.Fprint(w, `<GetInstanceTpmEkPubResponse xmlns="http://ec2.amazonaws.com/doc/2016-11-15/"><keyValue>from AWS</keyValue></GetInstanceTpmEkPubResponse>`)
	})
	routes.HandleFunc("GET /computeMetadata/v1/instance/service-accounts/default/token", func(w http.ResponseWriter, _ *http.Request) {
		_, _ = fmt.Fprint(w, `{"access_token": "token", "token_type": "Bearer", "expires_in": 3600}`)
	})
	routes.HandleFunc("GET /compute/v1/projects/ours/zones/z/instances/{name}/getShieldedInstanceIdentity", func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") == "Bearer token" && r.PathValue("name") == "shielded" {
			_, _ = fmt.Fprint(w, `{"signingKey": {"ekPub": "another"}, "encryptionKey": {"ekPub": "from Google"}}`)
		} else {
			_, _ = fmt.Fprint(w, `{}`)
		}
	})
	server := httptest.NewServer(routes)
	t.Cleanup(server.Close)
	for name, value := range map[string]string{
		"HOME": t.TempDir(), "GOOGLE_APPLICATION_CREDENTIALS": "", "GCE_METADATA_HOST": server.Listener.Addr().String(),
		"AWS_ENDPOINT_URL": server.URL, "AWS_REGION": "eu-west-1", "AWS_ACCESS_KEY_ID": "ID", "AWS_SECRET_ACCESS_KEY": "secret",
		"AWS_EC2_METADATA_DISABLED": "true",
	} {
		t.Setenv(name, value)
	}
	client := New()
	client.GoogleURL = server.URL
	return client
}

func TestAKeyComesOnlyFromTheCloudAndProjectThatWereNamed(t *testing.T) {
	client := standIn(t)
	aws, google := quothv1.Cloud{Provider: "aws"}, quothv1.Cloud{Provider: "gcp", Project: "ours"}
	for _, test := range []struct {
		cloud                  quothv1.Cloud
		providerID, key, cause string
	}{
		{aws, "aws:///eu-west-1a/i-0abc", "from AWS", ""},
		{aws, "aws:///eu-west-1a/i-0def", "", "InvalidInstanceID.NotFound"},
		{aws, "gce://ours/z/shielded", "", "not that of a machine in aws"},
		{aws, "", "", "not that of a machine in aws"},
		{google, "gce://ours/z/shielded", "from Google", ""},
		{google, "gce://ours/z/plain", "", "turn its virtual TPM on"},
		{google, "gce://theirs/z/shielded", "", "not that of a machine in ours"},
		{google, "gce://ours/../../theirs/zones/z/instances/shielded", "", "not that of a machine in ours"},
		{google, "aws:///eu-west-1a/i-0abc", "", "not that of a machine in ours"},
	} {
		key, err := client.EndorsementKey(t.Context(), test.cloud, test.providerID)
		if key != test.key || (err == nil) != (test.cause == "") || !strings.Contains(fmt.Sprint(err), test.cause) {
			t.Errorf("%s in %v gave %q, %v", test.providerID, test.cloud, key, err)
		}
	}
}

func TestACloudThatFailedIsNotAskedAgainAtOnce(t *testing.T) {
	client, aws := standIn(t), quothv1.Cloud{Provider: "aws"}
	for _, region := range []string{"us-east-1", "eu-west-1"} {
		t.Setenv("AWS_REGION", region)
		if key, err := client.EndorsementKey(t.Context(), aws, "aws:///eu-west-1a/i-0abc"); err == nil {
			t.Fatalf("in %s it gave %q", region, key)
		}
	}
}
