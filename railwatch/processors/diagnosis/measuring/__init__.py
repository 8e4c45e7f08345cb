"""Compiled measurements of one window of phase voltages, in per unit of the nominal peak."""
