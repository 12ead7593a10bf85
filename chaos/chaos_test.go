package main

import "testing"

func TestOneFaultOfEachKind(t *testing.T) {
	const seed = 1
	oneOfEachTopology := everySetup[:3]
	if err := run(t.Context(), seed, deal(seed, everyKind, 1, oneOfEachTopology), t.Output(), t.Output()); err != nil {
		t.Fatal(err)
	}
}
