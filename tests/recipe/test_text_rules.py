import polars as pl
from hypothesis import given, settings
from hypothesis import strategies as st

from rarecast.recipe.words import NEGATED, TEXT_RULES, split

# A note, the words in it that are negated, and some that stand.
CASES = """
no fever | fever |
Denies fever. Cough | fever | cough
no cough but fever | cough | fever
denies fever, chills or vomiting | fever chills vomiting |
denies fever, chills, nausea, shortness of breath | fever chills nausea shortness of breath |
denies fever and chills | fever chills |
denies fever, reports cough | fever | cough
denies fever, cough x3 days | fever | cough
no fever, chills, or night sweats. rash | fever chills night sweats | rash
no fever, chills, nausea | fever chills nausea |
no fever, chest pain since morning | fever | chest pain
no fever, cough | fever | cough
no LOC, denies headache or dizziness, has hematoma | loc headache dizziness | hematoma
no fever no cough | fever cough |
not wearing a helmet and hit his head | wearing a helmet | head
doesn't have a fever | a fever |
no pain with urination | pain | urination
no h/o diabetes | diabetes |
no c/o pain | pain |
no dx of asthma | dx of asthma |
no LOC DX concussion | loc | concussion
negative for fever | fever |
chest pain, troponin negative | troponin | chest pain
pneumonia was ruled out | pneumonia |
fever and chills denied | fever chills |
pt denied head strike but fell | head strike | fell
absent pulses | pulses |
now pain free. free fluid | pain | fluid
fever-free today | fever | today
non-productive cough | productive | cough
no change in pain | | pain
not only fever | | fever
no improvement in cough | | cough
cannot rule out sepsis | | sepsis
sepsis can't be ruled out | | sepsis
r/o sepsis | | sepsis
not eating, vomiting | | eating vomiting
cannot bear weight | | bear weight
fell. - LOC | loc |
no thinnersdx fall | thinners | fall
with neg BAL | bal |
bed No. 3 fever | | fever
gram negative sepsis | | gram negative sepsis
taken to OR | | or
afebrile | | afebrile
cough w/o fever | fever | cough
cough w/ fever | | cough fever
neg LOC | loc |
fell neg LOC | loc | fell
strep neg | strep |
no n/v/d | nausea vomiting diarrhea |
n/v since noon | | nausea vomiting
no f/c/cp/sob/rash/itch | f c cp sob rash itch |
hit head -LOC neck pain | loc | head neck pain
hit head +LOC | | loc
+cough -rash -sore throat +fever | rash sore throat | cough fever
fell, -fever | fever |
x-ray - fever -hit head | | ray fever hit
-fever\\n-cough | | fever cough
fever: no | fever |
fever: no cough: yes rash: no chest pain: no itch: no | fever rash chest pain itch | cough
neuro: no deficits | deficits | neuro
fever (-) cough (+) | fever | cough
(-) fever (+) cough (-) rash | fever rash | cough
fever(-), cough(+) | fever | cough
culture -ve | culture |
niega fiebre, tos o vómitos | fiebre tos vómitos |
sin fiebre pero con tos | fiebre | tos
no tiene fiebre | fiebre |
dor no peito | | dor peito
pancada no nariz e no queixo, sem febre | febre | nariz queixo
não tem febre | tem febre |
toux sans fièvre, pas d'angor | fièvre angor | toux
PAS 180 cefalea | | cefalea
kein Fieber, aber Husten | fieber | husten
Fieber verneint | fieber |
tosse senza febbre, non dolore | febbre dolore | tosse
geen koorts, wel hoesten | koorts | hoesten
öksürük var ateş yok | ateş | öksürük
кашель без температуры | температуры | кашель
кашель, температуры нет | температуры | кашель
咳嗽三天，无发热、胸痛，伴头晕 | 发 热 胸 痛 | 咳 嗽 头 晕
否认发热但有咳嗽 | 发 热 | 咳 嗽
四肢无力头晕 | | 力 头 晕
咳あり、発熱なし | 発 熱 | 咳
腹痛、発熱は認めず | 発 熱 は | 腹 痛
기침 있고 발열 없음 | 발열 | 기침
복통, 발열없음 | 발열 | 복통
걸을 수 없음 | | 걸을
ปวดท้อง ไม่มีไข้ ไอ | ไข้ | ปวดท้อง ไอ
หายใจไม่ออก | | หายใจ
"""


def words(note):
    return split(pl.Series([note]), TEXT_RULES)["word"].to_list()


def test_negation_reaches_the_words_that_a_reader_would_negate():
    notes, negated, standing = zip(*(line.split("|") for line in CASES.strip().splitlines()), strict=True)
    found = split(pl.Series([note.replace("\\n", "\n") for note in notes]), TEXT_RULES)
    wrong = {}
    for place, note in enumerate(notes):
        own = found.filter(cell=place)["word"].to_list()
        denied = [word.removeprefix(NEGATED) for word in own if word.startswith(NEGATED)]
        if denied != negated[place].split() or not set(standing[place].split()) <= set(own):
            wrong[note] = own
    assert not wrong


def test_addresses_numbers_and_titled_names_never_become_words():
    secrets = [
        *("jo.smith+er@mail.example.org", "josé@clínica.es", "https://example.org/p?id=7", "www.smith.de"),
        *("smithfamily.com/jo", "555-867-5309", "٠١٢٣٤", "१२३", "１２３", "๑๒๓", "Dr. Smith", "Prof Dr J. Smith"),
        *("王小明医生", "김철수 선생님"),
    ]
    found = split(pl.Series([f"fever {each} cough" for each in secrets]), TEXT_RULES)
    assert found["word"].to_list() == ["fever", "cough"] * len(secrets)


def test_characters_follow_one_another_so_that_they_make_pairs():
    found = split(pl.Series(["胸痛。ガス"]), TEXT_RULES)
    assert found.select("word", "follows").rows() == [("胸", False), ("痛", True), ("ガ", False), ("ス", True)]


def test_a_trigger_alone_is_an_answer_and_not_a_blank():
    assert words("Negative") == words("no") == ["no"]


PIECES = ["no", "denies", "neg", "-loc", "(-)", "+", "fever", "or", ",", ":", "‹", "›", "→", "_", "/", "无", "7", " "]


@settings(max_examples=15, deadline=None)
@given(st.lists(st.lists(st.sampled_from(PIECES) | st.text(max_size=2), max_size=12).map(" ".join), max_size=30))
def test_only_letters_come_out_and_no_negation_runs_into_the_next_note(notes):
    found = split(pl.Series([*notes, "rash"]), TEXT_RULES)
    assert found["word"].str.contains(r"^(no )?[\p{L}\p{M}]+$").all()
    assert found["word"][-1] == "rash"
