"""The names and units with which files denote time, sample rates and auxiliary columns."""

import math
import re
from functools import lru_cache

TIME_UNITS = {  # in seconds
    **dict.fromkeys(["s", "sec", "secs", "second", "seconds", "sek", "sekunden"], 1.0),
    **dict.fromkeys(["ms", "msec", "millis", "millisecond", "milliseconds", "millisekunden"], 1e-3),
    **dict.fromkeys(["us", "μs", "usec", "μsec", "micros", "microsecond", "microseconds"], 1e-6),
    **dict.fromkeys(["ns", "nsec", "nanosecond", "nanoseconds"], 1e-9),
    **{"сек": 1.0, "мс": 1e-3, "мкс": 1e-6},
    **dict.fromkeys(["min", "minutes"], 60.0),
    **dict.fromkeys(["h", "hours"], 3600.0),
    **dict.fromkeys(["d", "days"], 86_400.0),
}
RATE_UNITS = {  # in hertz
    **dict.fromkeys(["hz", "hertz", "s/s", "sa/s", "sps", "samples/s"], 1.0),
    **dict.fromkeys(["khz", "kilohertz", "ks/s", "ksa/s", "ksps", "ksamples/s"], 1e3),
    **dict.fromkeys(["mhz", "ms/s", "msa/s", "msps"], 1e6),
    **dict.fromkeys(["ghz", "gs/s", "gsa/s"], 1e9),
}
_MINUTE = r"(?:min(?:ut[aeoy]?)?|mn|мин|хв|dak|dk|perc|分钟?|분)\.?"
# Any word per minute is taken as revolutions, except for the units of flow, feed and heating.
RPM_UNIT = re.compile(
    rf"rpm|(?:1 ?)?{_MINUTE}\^?[-−⁻][1¹]"
    r"|(?!(?:[mcdkµμn]?[lmg]|lit\w+|gal|ft|in|mm|°?[cf]|k|deg|rad|bar|л|мм?|кг) ?/)"
    rf"(?:1|[^\W\d_]*\.?) ?/ ?{_MINUTE}",
    re.IGNORECASE,
)
SPEED_UNITS = {  # in rpm; these denote a shaft speed only in a column that is named as one
    **dict.fromkeys(["hz", "rps", "1/s", "rev/s"], 60.0),
    "rad/s": 30 / math.pi,
}
TEMPERATURE_UNIT = re.compile(r"([°º]|deg(rees?)?)[ ._]*[cfk]|[ck℃℉]|celsius|fahrenheit|kelvin")

# These patterns match the result of `normalize_name`, or one word of `split_words`.
TIME_NAME = re.compile(
    r"(elapsed|relative|rel|absolute|abs|sample|unix|epoch|utc|local|date)?"
    r"(time(stamp)?s?|zeit(stempel)?|temps|tiempo|tempo|tijd|tid|czas|время|时间|時間|시간)"
    r"(elapsed|utc|vector|axis|index)?|elapsed|tout|xvalue"
)
COUNTER_NAME = re.compile(
    r"(sample|scan|row|record|point|packet)s?(number|num|no|nr|index|id|count(er)?)?"
    r"|index|idx|seq(uence)?|no|nr|count(er)?|unnamed0"
)
FREQUENCY_NAME = re.compile(r"f|freq(uency|uencies|uenz)?")
SHORT_RATE_NAME = re.compile(r"fs|sr|rate")  # also the supply frequency, a slip ratio, ...
RATE_NAME = re.compile(
    r"(fs|sr|srate|fsamp(le)?|rate|(scan|acquisition|data|daq)rate|samplespersecond"
    r"|\w*(sampl(e|ing)(rate|freq(uency)?)|abtast(rate|frequenz)))(hz)?"
)
STEP_NAME = re.compile(
    r"dt|ts|delta[tx]|[tx]?increment|[tx]inc|([tx]|time)?interval|timestep"
    r"|sampl(e|ing)(interval|period)"
)
LENGTH_NAME = re.compile(r"(data|record)length")
RPM_NAME = re.compile(r"rpm|drehzahl")
SPEED_NAME = re.compile(r"speed|omega|tacho?(meter)?")
AUXILIARY_NAME = re.compile(r"tacho?(meter)?|keyphasor|encoder|angle|humidity|battery")
SENSOR_NAME = re.compile(
    r"acc(el\w*)?|vib\w*|cur(r(ent)?)?|flux|phase|sensor|ch(an(nel)?)?|kanal|ai|mic|[abg]?[xyz]"
    r"|i[abcuvwrst]?|n?de|fe|axial|radial|horizontal|vertical|strom|beschleunigung|schwingung"
    r"|courant|corriente|corrente|ток|вибрация|振动|振動|电流|電流"
)
RUN_NAME = re.compile(r"run|test|trial|meas(urement)?|messung|record(ing)?|experiment|burst")
CHANNEL_KEY_NAME = re.compile(r"(channel|sensor|axis|kanal|node|device)(id|no|number|index)?")
DATA_FIELDS = ("data", "values", "value")  # fields that their struct's `name` and `unit` describe
TEMPERATURE_NAME = re.compile(r"temp(erature?|eratura)?|thermocouple|温度|온도|температура")
DISCRETE_NAME = re.compile(
    r"status|state|flags?|alarm|valid|quality|marker|events?|trig(ger)?|digital|dio?|bits?"
    r"|label|class|target|id|year|month|day|date|hours?|minutes?"
)

_BRACKETED_UNIT = re.compile(r"(.*?)\s*[\[(]\s*([^\[\]]*?)\s*[\])]")
_SUFFIXED_RPM_UNIT = re.compile(rf"(?i)(.+?)(?:\s+in\s+|,\s*|[\s_]|\s*/\s*)({RPM_UNIT.pattern})")
_SUFFIXED_UNIT = re.compile(r"(.+?)(?:\s+in\s+|,\s*|\s*/\s*|[\s_])([^\s_]+?)")


def normalize_name(name: str) -> str:
    """Return `name` case-folded, without whitespace or punctuation."""
    return re.sub(r"[\W_]", "", name.casefold())


@lru_cache(maxsize=4096)
def split_words(name: str) -> tuple[str, ...]:
    """Return the case-folded words of `name`: `MotorSpeed_2` → (`motor`, `speed`)."""
    return tuple(re.findall(r"[^\W\d_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).casefold()))


def has_word(name: str, pattern: re.Pattern[str]) -> bool:
    """Return whether `pattern` matches a whole word of `name`."""
    return any(map(pattern.fullmatch, split_words(name)))


def split_unit(heading: str) -> tuple[str, str | None]:
    """Return (name, unit): `X [g]` → (`X`, `g`), and `time_ms` → (`time`, `ms`)."""
    heading = heading.strip()
    if match := _BRACKETED_UNIT.fullmatch(heading):
        is_subscript = match[2].isdecimal()  # as in `Y[0]`
        return (heading, None) if is_subscript else (match[1], match[2] or None)
    match = _SUFFIXED_RPM_UNIT.fullmatch(heading)
    # A trailing `rpm` stays in the name, because `vib_1800_rpm` names an operating point.
    if match and match[2].casefold() != "rpm" and not match[2].startswith("/"):
        return match[1], match[2]
    match = _SUFFIXED_UNIT.fullmatch(heading)
    if match and (match[2].casefold() in TIME_UNITS or match[2].casefold() in RATE_UNITS):
        # Only for such names, because `current_S` is a phase and not a time in seconds.
        name = normalize_name(match[1])
        patterns = (TIME_NAME, FREQUENCY_NAME, RATE_NAME, STEP_NAME)
        is_axis = name == "t" or any(pattern.fullmatch(name) for pattern in patterns)
        if is_axis or (has_word(match[1], TIME_NAME) and len(match[2]) + match[2].islower() > 1):
            return match[1], match[2]
    return heading, None
