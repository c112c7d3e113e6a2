package app

// DischargeSettings are the flags of this capability.
type DischargeSettings struct{}

func (a *App) wireDischarge() {}
