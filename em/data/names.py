"""Keywords in column names. They only break ties that a column's values leave open."""

import re

_KEYWORD_LISTS = {
    "id": "id ids uid uuid key index idx nr no num № # code zip zipcode postcode plz phone "
    "serial row rowid rownames obs unnamed sku ean upc isbn barcode iban ssn",
    "numbered": "account invoice order phone telephone mobile ticket part item product receipt "
    "serial policy employee member reference card transaction tracking",
    "unit": "subject participant respondent patient person student customer case record sample "
    "user animal centre center site batch lot run set session series sequence seq track "
    "experiment",
    "label": "group groups class cluster label labels species truth target arm treatment "
    "condition coin segment cohort variety cultivar diagnosis gruppe klasse groupe classe grupo "
    "clase especie espèce группа класс",
    "nominal": "type category kind sex gender state region country race ethnicity occupation "
    "department district shop store branch filiale",
    "demographic": "age sex gender education educ income race ethnicity country region "
    "occupation department alter geschlecht gpa grade semester",
    "sex": "sex gender geschlecht sexe sexo пол",
    "paradata": "progress duration finished status latitude longitude lat lon lng submit click "
    "lastpage seed recaptcha",
    "duration": "duration elapsed finish lap pace split length sleep spent wait dauer durée",
    "exposure": "exposure holders policyholders policies population pop pyears personyears "
    "followup offset risk",
    "weight": "weight weights wt wgt wght gewicht poids peso",
    "sampling": "sampling survey design poststratification probability raking respondent case",
    "sampling_weight": "pweight pw sampwt sampweight finalwt finalwgt pspwght dweight anweight "
    "perwt hhwt wtssall wtint wtmec",
    "calendar": "year yr jahr année annee año ano anno год month monat mois mes day tag jour date "
    "datum fecha week weekday quarter hour",
    "time": "time t timestamp datetime step period visit wave frame order zeit trial cycle",
    "frequency": "frequency freq frequencies count counts n wt häufigkeit anzahl effectif",
    "heads": "heads head successes success hits wins correct yes positive positives passed pass "
    "conversions converted clicks opens opened responses responders good ok accepted conforming "
    "deaths events cases made",
    "faults": "defects defective defectives rejects rejected scrap scrapped bad nonconforming "
    "returned",
    "tails": "tails tail failures failure fails failed fail misses missed losses wrong incorrect "
    "no negative negatives survivors survived",
    "tosses": "tosses toss flips flip throws trials trial attempts total n size tested tests "
    "inspected checked sampled units produced sent delivered impressions patients visitors visits "
    "shots games questions",
    "measure": "age height weight length price cost income salary amount spend revenue",
    "count": "count counts n number events visits calls claims deaths accidents defects errors "
    "goals cases arrivals orders",
}
_KEYWORDS = {topic: frozenset(words.split()) for topic, words in _KEYWORD_LISTS.items()}
_RESULT_NAME = re.compile(r"(probability of .+|.+ (filled|was a gap|95% from|95% to))( \(\d+\))?")
_MAX_LABEL_WORDS = 3


def split_words(name: str) -> list[str]:
    """Return the lower-case words of `patientID`, `patient_id` or `Patient ID`."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name)
    return re.findall(r"[^\W\d_]+|[№#]", spaced.lower())


def mentions(name: str, topic: str) -> bool:
    """Return whether any word of `name` is a keyword of `topic`."""
    return not _KEYWORDS[topic].isdisjoint(split_words(name))


def ends_with(name: str, topic: str) -> bool:
    """Return whether the last word is a keyword of `topic`: `order no`, not `no of orders`."""
    words = split_words(name)
    return bool(words) and words[-1] in _KEYWORDS[topic] and "per" not in words


def is_named(name: str, topic: str) -> bool:
    """Return whether the whole of `name` is a keyword of `topic`."""
    return name.strip().lower() in _KEYWORDS[topic]


def is_result(name: str) -> bool:
    """Return whether `name` is that of a column that EM Lab adds to a download."""
    return bool(_RESULT_NAME.fullmatch(name))


def is_id_name(name: str) -> bool:
    words = split_words(name)
    if words == ["no"] or (words[-1:] == ["index"] and len(words) > 1):
        return False
    if len(words) == 2 and words[1] == "number":
        return is_named(words[0], "unit") or is_named(words[0], "numbered")
    is_compound = len(words) == 1 and words[0].endswith(("nr", "nummer")) and len(words[0]) > 5
    return ends_with(name, "id") or words[:1] == ["id"] or is_compound


def is_label_name(name: str) -> bool:
    """Return whether `name` suggests known groups: `species`, `true_state`, `cluster id`."""
    words = split_words(name)
    if not words or len(words) > _MAX_LABEL_WORDS or words[0] == "age" or "?" in name:
        return False
    if words[0] in ("true", "actual", "known") and len(words) > 1:
        return True
    return ends_with(name, "label") or (is_named(words[0], "label") and ends_with(name, "id"))
