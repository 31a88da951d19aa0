package setup

import (
	"cmp"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net"
	"time"
)

const validYears = 10

// identity is a certificate with its key.
type identity struct {
	certificate, authority *x509.Certificate
	key                    *ecdsa.PrivateKey
}

func newAuthority(name string) identity {
	template := &x509.Certificate{Subject: pkix.Name{CommonName: name}, IsCA: true, KeyUsage: x509.KeyUsageCertSign}
	return identity{certificate: template}.sign(template)
}

// issue makes a certificate for a server or a client with these names or addresses.
func (i identity) issue(hosts ...string) identity {
	template := &x509.Certificate{
		Subject:     pkix.Name{CommonName: hosts[0]},
		KeyUsage:    x509.KeyUsageDigitalSignature,
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth},
	}
	for _, host := range hosts {
		if address := net.ParseIP(host); address != nil {
			template.IPAddresses = append(template.IPAddresses, address)
		} else {
			template.DNSNames = append(template.DNSNames, host)
		}
	}
	return i.sign(template)
}

// sign signs with the new key itself if this identity has none.
func (i identity) sign(template *x509.Certificate) identity {
	key := must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))
	// A node's clock may be a little behind.
	template.NotBefore, template.NotAfter, template.BasicConstraintsValid = time.Now().Add(-time.Hour), time.Now().AddDate(validYears, 0, 0), true
	certificate := must(x509.ParseCertificate(must(x509.CreateCertificate(rand.Reader, template, i.certificate, key.Public(), cmp.Or(i.key, key)))))
	return identity{certificate, cmp.Or(i.authority, certificate), key}
}

func (i identity) files() files {
	encode := func(kind string, der []byte) []byte { return pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der}) }
	return files{
		"ca.crt":  encode("CERTIFICATE", i.authority.Raw),
		"tls.crt": encode("CERTIFICATE", i.certificate.Raw),
		"tls.key": encode("PRIVATE KEY", must(x509.MarshalPKCS8PrivateKey(i.key))),
	}
}

// must is for calls that fail only on a template that is wrong, and the templates are fixed.
func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}
