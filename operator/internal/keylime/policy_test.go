package keylime

import "testing"

func TestAPolicyLeavesOutThePCRThatKeylimeReserves(t *testing.T) {
	const wanted = `{"0":["aa"],"11":["cc"],"mask":"0x801"}`
	if text := (Policy{"0": "aa", "10": "bb", "11": "cc"}).json(); text != wanted {
		t.Fatalf("the policy is %s", text)
	}
}
