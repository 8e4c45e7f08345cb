"""What an episode tells the depot."""

from railwatch.processors.episodes.runs import Proof
from railwatch.schemas.diagnosis import UNKNOWN, Verdict
from railwatch.schemas.episodes import LOST_OUTPUT
from railwatch.schemas.health import ComponentHealth, IndexHealth
from railwatch.schemas.stream import NS_PER_S

ACTIONS = {
    LOST_OUTPUT: "Check the inverter's supply, contactors and trip log now",
    "interruption": "Check the inverter's supply, connections and trip log now",
    "sag": "Check for overload, a weak supply or a failed phase now",
    "swell": "Check the voltage regulator and its sensing now",
    "voltage_fluctuation": "Check the voltage regulator, DC-link capacitors and cycling loads",
    "frequency_variation": "Check the controller's frequency reference and load shedding",
    "pulse_transient": "Check connections, contactors and surge suppressors",
    "oscillatory_transient": "Check the output filter's damping and switched capacitors",
    "harmonics": "Check the output filter's capacitors and the gate drives",
    "unbalance": "Check each phase's connections, filter and load",
    UNKNOWN: "Check the sensors and their wiring, then look at the excerpt",
}
CLASS_ACTION = "Inspect the unit at its next depot visit"
LEVEL_ACTIONS = {
    "bad": "Inspect the {} at the earliest opportunity",
    "worse": "Repair or replace the {} now",
}

_MEASUREMENTS = {
    "rms_min_pu": "lowest rms {:.2f} pu",
    "rms_max_pu": "highest rms {:.2f} pu",
    "frequency_hz": "{:.2f} Hz",
    "thd_pct": "THD {:.1f}%",
    "unbalance_pct": "unbalance {:.1f}%",
}


def waveform_evidence(fault: str, proof: Proof, verdict: Verdict) -> str:
    span_s = (proof.runs[-1].end_ns - proof.runs[0].start_ns) / NS_PER_S
    how = (
        f"for {span_s:.4g} s" if proof.is_lasting else f"{len(proof.runs)} times in {span_s:.0f} s"
    )
    others = [
        label for label in dict.fromkeys([*proof.faults(), *verdict.faults]) if label != fault
    ]
    also = f", with {' and '.join(others)}" if others else ""
    return f"{fault} {how}{also}; {measurements(verdict)}"


def measurements(verdict: Verdict) -> str:
    measured = [
        text.format(value)
        for name, text in _MEASUREMENTS.items()
        if (value := getattr(verdict, name)) is not None
    ]
    return ", ".join([*measured, f"confidence {verdict.confidence:.2f}"])


def health_evidence(component: ComponentHealth, blamed: list[IndexHealth], is_late: bool) -> str:
    score = "" if component.score is None else f", score {component.score:.0f}"
    readings = ", ".join(f"{index.code} = {index.value:.4g}" for index in blamed)
    parts = [f"{component.component} is {component.level}{score}", readings]
    return "; ".join(filter(None, [*parts, "uploaded late" * is_late]))
