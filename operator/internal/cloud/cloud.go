// Package cloud asks a cloud's API for the endorsement key of a machine's virtual TPM, with the operator's own identity there.
package cloud

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"regexp"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	v4 "github.com/aws/aws-sdk-go-v2/aws/signer/v4"
	"github.com/aws/aws-sdk-go-v2/config"
	"golang.org/x/oauth2"
	"golang.org/x/oauth2/google"
	"k8s.io/apimachinery/pkg/util/cache"

	quothv1 "quoth.invalid/quoth/operator/api/v1"
)

const (
	requestTimeout   = 20 * time.Second
	maxResponseBytes = 1 << 16
	googleScope      = "https://www.googleapis.com/auth/compute.readonly"
)

// A node writes its own providerID, so nothing but these plain names may reach a URL.
var (
	awsID    = regexp.MustCompile(`^aws:///[-a-z0-9]+/(i-[0-9a-f]+)$`)
	googleID = regexp.MustCompile(`^gce://([-a-z0-9.:]+)/([-a-z0-9]+)/([-a-z0-9]+)$`)
)

// Client finds its credentials where each cloud's own tools do.
type Client struct {
	// GoogleURL is that of the Compute Engine API. AWS's comes from the region, or from AWS_ENDPOINT_URL.
	GoogleURL string
	// RetryAfter is how long a failure is given again in place of a new call.
	RetryAfter time.Duration

	failures *cache.Expiring
}

// New talks to the real clouds.
func New() *Client {
	return &Client{GoogleURL: "https://compute.googleapis.com", RetryAfter: time.Minute, failures: cache.NewExpiring()}
}

// EndorsementKey returns the RSA key in a form that `quoth node --ek-public` reads.
func (c *Client) EndorsementKey(ctx context.Context, cloud quothv1.Cloud, providerID string) (string, error) {
	question := fmt.Sprint(cloud, providerID)
	if failure, isRecent := c.failures.Get(question); isRecent {
		return "", failure.(error)
	}
	key, err := c.ask(ctx, cloud, providerID)
	if err != nil {
		c.failures.Set(question, err, c.RetryAfter)
	}
	return key, err
}

func (c *Client) ask(ctx context.Context, cloud quothv1.Cloud, providerID string) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	var key string
	var err error
	if id := awsID.FindStringSubmatch(providerID); id != nil && cloud.Provider == "aws" {
		key, err = fromAWS(ctx, id[1])
	} else if id := googleID.FindStringSubmatch(providerID); id != nil && id[1] == cloud.Project {
		key, err = c.fromGoogle(ctx, id[1], id[2], id[3])
	} else {
		return "", fmt.Errorf("the node's providerID, %q, is not that of a machine in %s", providerID, cmp.Or(cloud.Project, cloud.Provider))
	}
	if err != nil {
		return "", fmt.Errorf("cannot get the TPM's key from %s: %w", cloud.Provider, err)
	} else if key == "" {
		return "", fmt.Errorf("%s gave no key for %s; turn its virtual TPM on", cloud.Provider, providerID)
	}
	return key, nil
}

// fromAWS signs the one call itself, since the SDK's client for EC2 is very large.
func fromAWS(ctx context.Context, instance string) (string, error) {
	settings, err := config.LoadDefaultConfig(ctx)
	if err != nil {
		return "", err
	} else if settings.Region == "" {
		return "", errors.New("the operator has no AWS_REGION; give its service account a role with ec2:GetInstanceTpmEkPub")
	}
	credentials, err := settings.Credentials.Retrieve(ctx)
	if err != nil {
		return "", err
	}
	query := url.Values{
		"Action": {"GetInstanceTpmEkPub"}, "Version": {"2016-11-15"},
		"InstanceId": {instance}, "KeyType": {"rsa-2048"}, "KeyFormat": {"der"},
	}
	endpoint := cmp.Or(aws.ToString(settings.BaseEndpoint), "https://ec2."+settings.Region+".amazonaws.com")
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, endpoint+"/?"+query.Encode(), nil)
	if err != nil {
		return "", err
	}
	if err := v4.NewSigner().SignHTTP(ctx, credentials, request, fmt.Sprintf("%x", sha256.Sum256(nil)), "ec2", settings.Region, time.Now()); err != nil {
		return "", err
	}
	var answer struct {
		Key string `xml:"keyValue"`
	}
	err = send(http.DefaultClient, request, xml.Unmarshal, &answer)
	return answer.Key, err
}

func (c *Client) fromGoogle(ctx context.Context, project, zone, instance string) (string, error) {
	tokens, err := google.DefaultTokenSource(ctx, googleScope)
	if err != nil {
		return "", err
	}
	address := fmt.Sprintf("%s/compute/v1/projects/%s/zones/%s/instances/%s/getShieldedInstanceIdentity", c.GoogleURL, project, zone, instance)
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return "", err
	}
	var answer struct {
		EncryptionKey struct {
			Key string `json:"ekPub"`
		} `json:"encryptionKey"`
	}
	err = send(oauth2.NewClient(ctx, tokens), request, json.Unmarshal, &answer)
	return answer.EncryptionKey.Key, err
}

func send(client *http.Client, request *http.Request, decode func([]byte, any) error, answer any) error {
	response, err := client.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close() //nolint:errcheck // The body was only read.
	text, err := io.ReadAll(io.LimitReader(response.Body, maxResponseBytes))
	if err != nil {
		return err
	} else if response.StatusCode != http.StatusOK {
		return fmt.Errorf("%s: %.400q", response.Status, text)
	}
	return decode(text, answer)
}
