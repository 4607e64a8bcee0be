"""What column names mean, in English, German, Spanish, French, Dutch and Portuguese."""

import re
import unicodedata
from functools import lru_cache


def _any(names: str) -> str:
    return f"(?:{'|'.join(names.split())})"


_KEY = _any("key no nr num number nummer numero n ref reference code codigo schlussel clave cle chave sleutel")
_ID = _any(f"id ids identifier identifiant identificador {_KEY}")
_CASE = _any("case trace fall caso cas zaak casus processinstance instance instanz instancia vorgangs?")
_SUBJECT = _any(
    """ticket issue incident order request claim application patient invoice process workflow job session document
    purchaseorder salesorder workorder loan complaint encounter visit admission auftrags? antrags? bestell(?:ung)?
    rechnungs? akte aktenzeichen beleg prozess pedido solicitud expediente incidencia incidente paciente factura
    proceso dossier commande demande facture aanvraag melding bestelling factuur chamado processo protocolo
    solicitacao opportunity lead workitem"""
)
_SAP_DOCUMENT = _any("objectid objnr vbeln ebeln belnr aufnr banfn qmnum")
_ACTIVITY = _any("activity aktivitat aktivitaet actividad activite activiteit atividade actividade")
_EVENT = _any(
    """event task action step operation ereignis tatigkeit taetigkeit aktion schritt prozessschritt arbeitsschritt
    processstep aufgabe evento tarea accion paso evenement tache etape gebeurtenis taak actie stap handeling tarefa
    acao etapa passo"""
)
_STATE = _any("status state stage phase zustand vorgangs? estado fase statut etat toestand situacao transition")
_NAME = _any("name label type description title bezeichnung nombre nom libelle naam nome tipo en")
_TIME = _any(
    """timestamp datetime date time ts at on when zeitstempel zeitpunkt datum zeit uhrzeit am fecha hora marca tiempo
    temporal horodatage heure le tijdstempel tijdstip tijd op data carimbo tempo em utc local"""
)
_START = _any("start started begin beginn anfang anfangs inicio inicial debut aanvang from von")
_END = _any(
    "end ended complete completed completion finish finished stop ende abschluss fin final eind einde fim termino"
)
_VALUE = _any("value string wert valor valeur waarde")
_NEW = _any("new to after neuer? nach nuevo nouveau nouvel(?:le)? nieuwe novo")
_OLD = _any("old from previous prev prior before alter? von anterior antiguo ancien(?:ne)? oude antigo")
_FIELD = _any("field feld campo champ veld attribute property")
_LINKS = {"of", "the", "de", "del", "la", "du", "d", "l", "do", "da", "van", "der", "des", "y", "e", "et", "und", "and"}

# For each role, patterns of the joined words of a header, the surest first.
ROLES = {
    "case": [
        "caseconceptname",
        f"{_ID}?{_CASE}(?:{_ID}|name)?",
        f"{_ID}{_SUBJECT}|{_SUBJECT}{_ID}",
        f"{_SUBJECT}|{_SAP_DOCUMENT}|{_ID}",
        f".+(?:{_CASE}|{_SUBJECT}){_ID}",
    ],
    "activity": [
        "conceptname",
        f"{_NAME}?{_ACTIVITY}s?{_NAME}?",
        f"{_NAME}?{_EVENT}{_NAME}?",
        f"{_ID}{_ACTIVITY}|{_ACTIVITY}{_ID}|{_EVENT}code|stat|tcode|transa[ck]tions?code",
        f"{_NEW}?{_STATE}{_NAME}?",
        f"(?:{_CASE}|{_SUBJECT}|current){_STATE}{_NAME}?|{_STATE}(?:{_CASE}|{_SUBJECT}|{_ID})",
    ],
    "timestamp": [
        "timetimestamp",
        f"{_EVENT}?(?:timestamp|datetime|zeitstempel|horodatage|tijdstempel)",
        f"(?:{_EVENT}|{_ACTIVITY})?{_TIME}{{1,3}}(?:{_EVENT}|{_ACTIVITY})?",
    ],
    "start": [f"(?:{_EVENT}|{_ACTIVITY})?{_TIME}{{0,2}}{_START}{_TIME}{{0,3}}"],
    "end": [f"(?:{_EVENT}|{_ACTIVITY})?{_TIME}{{0,2}}{_END}{_TIME}{{0,3}}"],
    "lifecycle": ["lifecycle(?:transition|state)?", "transition|eventtype"],
}
# The columns of a history of field changes.
ROLES |= {
    "field": [f"(?:changed)?{_FIELD}(?:name|label|event|changed)?|fname", f"{_FIELD}{_ID}"],
    "new": [f"{_NEW}(?:{_VALUE}|{_STATE}{_NAME}?)|(?:{_VALUE}|{_STATE}){_NEW}", f"{_NEW}|{_FIELD}?{_VALUE}"],
    "old": [f"{_OLD}(?:{_VALUE}|{_STATE}{_NAME}?)?|(?:{_VALUE}|{_STATE}){_OLD}"],
}
PLAIN_RANK = 1  # up to which a header says "case" or "activity" in so many words
BARE_RANK = 3  # of the case's patterns: from here on a header, such as ID, may as well number the rows
STATE_RANK = 4  # of the activity's patterns: from here on a table with one row per case has such a column too

# What a date records, by the words of its header. The first kind that fits holds.
_DATES = {
    "plan": r"""due duedate deadline target plan planned expected estimated promised eta sla expir\w* breach\w*
        birth\w* dob \w*fa?e?llig\w* \w*frist soll\w* geplant\w* geburt\w* vencim\w* limite plazo previst[ao]
        nacimiento echeance prevue? naissance verval\w* uiterste? streef\w* gepland\w* geboorte\w*
        prazo nascimento wunsch\w* scheduled\s(?:date|for)
        (?:requested|confirmed|scheduled|required)\s(?:deliv|ship|start|end|finish|by)\w*""",
    "load": r"""export\w* extract\w* sync\w* etl elt dwh? edw ingest\w* snapshot refresh\w* replicat\w* fivetran
        airbyte sdc stichtag""",
    "view": r"viewed seen accessed referenced angesehen angezeigt vista vist[oa] consult[ea]e? bekeken visualiza\w*",
    "update": r"""updated? modified modstamp changed? edit(?:ed)? revised last latest gea?e?ndert aktualisiert
        \w*a?e?nderung\w* zuletzt letzte\w* aedat actualiza\w* ultim[ao] modifi\w* jour derniere? gewijzigd
        bijgewerkt laatste? atualiza\w* cambi\w* alterad[ao]""",
    "creation": r"""created? createdon creation opened open submitted reported raised logged erstell\w* angelegt
        \w*anlagedatum ero?e?ffn\w* erdat cread[ao] creacion abiert[ao] apertura creee? ouverte? ouverture
        aangemaakt gemaakt geopend criad[ao] criacao abert[ao] abertura""",
    "closing": r"""resolved resolution resolutiondate solved closed? closedate closing completed completion finished
        done end ended erledigt gelo?e?st geschlossen abgeschlossen resuelt[ao] resolucion cerrad[ao] cierre
        resolue? fermee? cloturee? opgelost gesloten afgerond resolvid[ao] fechad[ao] encerrad[ao]""",
}
_DATE_OR_CLOCK = re.compile(rf"\b(?:{_TIME}|um)\b|(?:datum|date|dat|dt|uhrzeit|zeit|zet|time|tim|tm|tijd)$")
_CLOCK = re.compile(r"\b(?:um|hora|heure)\b|(?:zeit|zet|time|tim|tm|tijd)$")
_DURATION = re.compile(
    r"dura|duree|dauer|duur|spent|worked|tracked|elapsed|processing|handling|respon|resolution|wait|lead|cycle|total"
    r"|bearbeitungs|lauf|warte|hours|hrs|minutes|seconds"
)
_WRAPPING = re.compile(r"^(?:fields\.)?(?:System\.)?|\.(?:display_value|value)$")  # as JSON replies nest a field
_ACTOR = re.compile(
    r"\b(?:resource|user|username|agent|owner|assignee|employee|worker|operator|team|group|role|by|ressource|benutzer"
    r"|\w*bearbeiter|mitarbeiter|recurso|usuario|utilisateur|gebruiker|medewerker|responsable|responsavel)\b"
)
_CODE = re.compile(rf"\b(?!n$)(?:{_ID}|zip|postcode|plz)$|^(?:id|codigo|code)\b")


@lru_cache(maxsize=4096)
def words(header: str) -> str:
    """A header as plain words.

    >>> words("Numéro de dossier"), words("caseID")
    ('numero dossier', 'case id')
    """
    plain = unicodedata.normalize("NFKD", _WRAPPING.sub("", header[:100])).encode("ascii", "ignore").decode()
    parts = re.findall("[a-z0-9]+", re.sub("(?<=[a-z])(?=[A-Z])", " ", plain).lower())
    return " ".join(part for part in parts if part not in _LINKS)


@lru_cache(maxsize=16384)
def rank(header: str, role: str) -> int | None:
    """How surely a header names a role, from 0, the surest; None if it does not."""
    joined = words(header).replace(" ", "")
    return next((place for place, pattern in enumerate(ROLES[role]) if re.fullmatch(pattern, joined)), None)


def has_role(header: str) -> bool:
    return any(rank(header, role) is not None for role in ROLES if role not in ("field", "new", "old"))


def is_timely(header: str) -> bool:
    """Whether a header promises moments, so that large numbers in its column can be Unix times."""
    named = any(rank(header, role) is not None for role in ("timestamp", "start", "end"))
    last = words(header).rpartition(" ")[2]
    if named or last in ("at", "ts", "timestamp", "date", "datum", "epoch"):
        return True
    return date_kind(last) in ("creation", "closing", "update") and last not in ("change", "last", "open", "close")


@lru_cache(maxsize=4096)
def date_kind(header: str) -> str | None:
    """What a date column records: a plan, a load, a view, an update, a creation or a closing; None if it is not said.

    >>> date_kind("Last Viewed"), date_kind("sys_updated_on"), date_kind("Shipped")
    ('view', 'update', None)
    """
    return next((kind for kind, names in _DATES.items() if re.search(rf"\b{_any(names)}\b", words(header))), None)


def is_of_case(header: str, kind: str) -> bool:
    """Whether a header names the creation or the closing of the case itself, and not of a customer or a task.

    >>> is_of_case("Ticket opened at", "creation"), is_of_case("Account opened", "creation")
    (True, False)
    """
    filler = f"(?:sys|{_CASE}|{_SUBJECT}|{_TIME})"
    return bool(re.fullmatch(f"(?:{filler} )*{_any(_DATES[kind])}(?: {filler})*", words(header)))


def is_clock(header: str) -> bool:
    return bool(_CLOCK.search(words(header)))


def is_duration(header: str) -> bool:
    return bool(_DURATION.search(words(header)))


def subject(header: str) -> str:
    """What a date or a time of day is of.

    >>> subject("Created date"), subject("Created time"), subject("UDATE"), subject("Uhrzeit")
    ('created', 'created', 'u', '')
    """
    return _DATE_OR_CLOCK.sub("", words(header)).replace(" ", "")


def is_key(header: str) -> bool:
    """Whether an id is the one that people quote, and not the database's own."""
    return bool(re.search(f"{_KEY}$", words(header)))


def is_actor(header: str) -> bool:
    return bool(_ACTOR.search(words(header)))


def is_label(header: str) -> bool:
    """Whether the numbers in a column name people or things, so that their size means nothing."""
    return bool(_CODE.search(words(header))) or bool(_ACTOR.fullmatch(words(header).rpartition(" ")[2]))
