"""Texts with the words that they should become. A bar stands between passages."""

ENGLISH = {
    "We shipped 4172 lamps and got 38 back.": (
        "We shipped four thousand one hundred seventy-two lamps and got thirty-eight back."
    ),
    "Thanks": "Thanks",
    "Turn left on Oak Dr. and ask for Dr. Lee.": "Turn left on Oak Drive and ask for Doctor Lee.",
    "We live on Oak Dr. It is quiet.": "We live on Oak Drive.|It is quiet.",
    "Today Dr. He moved to 12 Elm Dr. NW.": "Today Doctor He moved to twelve Elm Drive N W.",
    "DO NOT OPEN THE GATE. The BBC is filming.": "Do not open the gate.|The B B C is filming.",
    "The tank holds 12.75 litres. It was 61.5% full.": (
        "The tank holds twelve point seven five litres.|It was sixty-one point five percent full."
    ),
    "Install v3.2.1 first, e.g. from the U.S. mirror. Then restart.": (
        "Install version three dot two dot one first, for example from the U S mirror.|Then restart."
    ),
    "Dr. Lee paid $7.25, £1 and €1.5 million.": (
        "Doctor Lee paid seven dollars and twenty-five cents, one pound and one point five million euros."
    ),
    "A $5 bill, $0.99 or $5-10.": "A five dollar bill, ninety-nine cents or five to ten dollars.",
    "In 1984, 1500 soldiers left.": "In nineteen eighty-four, one thousand five hundred soldiers left.",
    "The 1960s, the '90s and 1905.": "The nineteen sixties, the nineties and nineteen oh five.",
    "On Jan. 3rd, 2021 or 4 July.": "On January third, twenty twenty-one or the fourth of July.",
    "It is 2024-01-05.": "It is January fifth, twenty twenty-four.",
    "It is 25/12/2024.": "It is December twenty-fifth, twenty twenty-four.",
    "It is 03/04/2024.": "It is three four twenty twenty-four.",
    "At 7:05, 12:00 or 5:30 p.m. He left.": "At seven oh five, twelve o'clock or five thirty P M.|He left.",
    "It was -5°C for 10-15 km.": "It was minus five degrees Celsius for ten to fifteen kilometers.",
    "A 5-km run took 1 h.": "A five kilometer run took one hour.",
    "Add 1/2 cup, 2½ cups and 3 tbsp. sugar.": "Add half a cup, two and a half cups and three tablespoons sugar.",
    "The 21st try: 2 * 3 = 6.": "The twenty-first try: two times three equals six.",
    "Call (555) 123-4567.": "Call five five five, one two three, four five six seven.",
    "Write to jo_ann@example.com.": "Write to jo underscore ann at example dot com.",
    "See https://example.com/a2.": "See example dot com slash a two.",
    "Henry VIII, World War II, Chapter IV.": "Henry the Eighth, World War two, Chapter four.",
    "The part I like is what Mary I think said.": "The part I like is what Mary I think said.",
    "Mr. J. R. Smith Jr. of Elm St. left St. Louis.": "Mister J R Smith Junior of Elm Street left Saint Louis.",
    "NASA's CEO is NOT at AT&T.": "Nasa's C E O is not at A T and T.",
    "I'M SORRY, CALL THE FBI.": "I'm sorry, call the F B I.",
    "Open 9am-5pm, Mon-Fri.": "Open nine A M to five P M, Monday to Friday.",
    "5m users saw F-16s in room 101.": "five million users saw F-sixteens in room one oh one.",
    "Agent 007 has an MP3.": "Agent zero zero seven has an M P three.",
    "It is 1,234,567 or .5 of it.": (
        "It is one million two hundred thirty-four thousand five hundred sixty-seven or zero point five of it."
    ),
    "Between $5 and 10$, or $49/mo.": "Between five dollars and ten dollars, or forty-nine dollars per month.",
    "A $3B deal, a $1.5M house and €1.250,50.": (
        "A three billion dollar deal, a one point five million dollar house and one thousand two "
        "hundred fifty euros and fifty cents."
    ),
    "It is <5 ms and p<0.05, or >=3.": (
        "It is less than five milliseconds and p less than zero point zero five, or at least three."
    ),
    "From 5kg-10kg, $8k-$12k or 9:00 - 10:00.": (
        "From five kilograms to ten kilograms, eight thousand dollars to twelve thousand dollars or "
        "nine o'clock to ten o'clock."
    ),
    "Step 1 - 5 eggs.": "Step one, five eggs.",
    "May 5-7, 5-7 May or Jan–Mar.": "May fifth to seventh, the fifth to the seventh of May or January to March.",
    "Sat., Dec. 26 is free.": "Saturday, December twenty-sixth is free.",
    "In March 5 men came.": "In March five men came.",
    "At 2024-03-04T15:30:00Z.": "At March fourth, twenty twenty-four fifteen thirty U T C.",
    "At 60 km/h, 5 mg/kg or 100 Mbps.": (
        "At sixty kilometers per hour, five milligrams per kilogram or one hundred megabits per second."
    ),
    "A 10 km run with a 27\" screen, 6' tall.": ("A ten kilometer run with a twenty-seven inch screen, six feet tall."),
    '"It is. I have 5" is wrong.': '"It is.|I have five" is wrong.',
    "It is 16:9, 4.5/5, 120/80, 2/3rds or ⅐.": (
        "It is sixteen to nine, four point five out of five, one hundred twenty over eighty, two thirds or one seventh."
    ),
    "It is 1e-5, 10²³ or 1_000.": (
        "It is one times ten to the power of minus five, ten to the power of twenty-three or one thousand."
    ),
    "So x² - y = 2x + 3.": "So x squared minus y equals two x plus three.",
    "It is $\\frac{\\sqrt{2}}{3} \\pm 1$.": "It is the square root of two divided by three plus or minus one.",
    "Use 555 123 4567 for order A12345.": (
        "Use five five five, one two three, four five six seven for order A one two three four five."
    ),
    "Run `ls -la --all` on main.rs.": "Run ls dash la dash dash all on main dot rs.",
    "He --and I mean it-- left.": "He, and I mean it, left.",
    "Sort [3, 1, 2] first.": "Sort three, one, two first.",
    "Smith v. Jones, Figs. 3 and 4.": "Smith versus Jones, Figures three and four.",
    "She got a B. Done.": "She got a B.|Done.",
    "Once upon a time, it was 5 sq. miles wide.": "Once upon a time, it was five square miles wide.",
    "04-Mar-2023 to June 2024–present.": (
        "the fourth of March, twenty twenty-three to June twenty twenty-four to present."
    ),
    "NVIDIA, TSA and DR. Lee.": "Nvidia, T S A and Doctor Lee.",
}

LAYOUT = {
    "The Orchard. --- Rain had fallen all night.\n\nBy noon the path was dry.": (
        "The Orchard.|Rain had fallen all night.|By noon the path was dry."
    ),
    "## Packing list\n\n- **Two** blankets\n- A `spare` key\n\nThat is _all_.": (
        "Packing list.|Two blankets.|A spare key.|That is all."
    ),
    "1. Wash\n2. Dry it\n   well": "One, Wash.|Two, Dry it well",
    "> The quick\n> ~~brown~~ [fox](https://a.org) ran.[3] So <b>did</b> I.": "The quick brown fox ran.|So did I.",
    "| Name | Age |\n|---|--:|\n| Ann | 31 |\n\n": "Name, Age.|Ann, thirty-one.",
    "Chapter 1\r\nThe rain fell all night on\r\nLondon, and then\r\nstopped.": (
        "Chapter one.|The rain fell all night on London, and then stopped."
    ),
    '"Really?" she asked. "Well--" he said... and left!!!': '"Really?" she asked.|"Well," he said... and left!',
    "He (my friend) came—late [sic].": "He, my friend, came, late sic.",
    "We met in the U.S. The end came. Take vitamin C. Ann does.": (
        "We met in the U S.|The end came.|Take vitamin C.|Ann does."
    ),
    "hello there. how are you? fine": "hello there.|how are you?|fine",
    "\x1b[31mDr. Lee met Иван Петров 2 times.\x1b[0m": "Doctor Lee met Иван Петров two times.",
    "\x1b[1mIt ended.\x1b[0m So did we.\x00\nThen Dr.\x1b[0m Lee left.": "It ended.|So did we.|Then Doctor Lee left.",
    "Ｗｉｄｅ ﬁsh &amp; chi\u200bps": "Wide fish and chips",
    "**1.** First\n**2.** Second": "One, First.|Two, Second",
    "> [!NOTE]\n> Open Settings > General.": "Note: Open Settings, General.",
    "<think>Hm.</think> Fine.<|im_end|>": "Fine.",
    "```c++\nreturn\n```": "return.",
    "A light\xad\nhouse, 12\u202f500 ft.": "A lighthouse, twelve thousand five hundred feet.",
}

OTHER_LANGUAGES = [
    ("zh", "这把伞标价268，今天只卖95！", "这把伞标价二百六十八，今天只卖九十五！"),
    (
        "zh",
        "2016年，乐队发行了《Paper Boats》EP，并开始巡演 [2]。",
        "二零一六年，乐队发行了Paper Boats EP，并开始巡演。",
    ),
    ("zh", "你说什么?嗯？我没听清……算了……", "你说什么?|嗯？|我没听清，算了。"),
    ("zh", "下午2:05，气温-3℃，涨了20%。", "下午两点零五分，气温零下三摄氏度，涨了百分之二十。"),
    ("zh", "2个人花了¥2200，第2名占3/4。", "两个人花了两千二百元，第二名占四分之三。"),
    ("zh", "电话13812345678。", "电话幺三八幺二三四五六七八。"),
    ("zh", "他对3个朋友说 I have 3 cats 就走了。", "他对三个朋友说 I have three cats 就走了。"),
    ("yue", "我哋有2個人，用咗$20000，佔3.5%。", "我哋有兩個人，用咗兩萬蚊，佔百分之三點五。"),
    ("ja", "2024年の14:30に、1,500円で買いました。", "二千二十四年の十四時三十分に、千五百円で買いました。"),
    ("ko", "6월 10일 3시에 사과 20개를 샀다.", "유월 십일 세 시에 사과 스무 개를 샀다."),
    (
        "de",
        "Kapitel 1\n\nAm 3. Mai 1984 kaufte er z. B. 1 kg für 1.250,50 €.",
        "Kapitel eins.|Am dritten Mai neunzehnhundertvierundachtzig kaufte er zum Beispiel ein Kilogramm für "
        "eintausendzweihundertfünfzig Euro und fünfzig Cent.",
    ),
    (
        "fr",
        "Le 1er mai, M. Dupont a payé 1 250 € à 21h30.",
        "Le premier mai, Monsieur Dupont a payé mille deux cent cinquante euros à vingt et une heures trente.",
    ),
    ("es", "El Sr. Gil pagó 21 € por 200 manzanas.", "El señor Gil pagó veintiún euros por doscientas manzanas."),
    ("it", "Il 1 maggio ho speso 3,50 € in più.", "Il primo maggio ho speso tre euro e cinquanta centesimi in più."),
    ("pt", "Ela não pagou R$ 2 por 2 horas.", "Ela não pagou dois reais por duas horas."),
    ("nl", "Hij betaalde voor de 2e keer € 12.", "Hij betaalde voor de tweede keer twaalf euro."),
    ("pl", "Jutro rano wracamy do domu!", "Jutro rano wracamy do domu!"),
    (
        "pl",
        "Zapłacił 22 zł 3 maja o 14:30.",
        "Zapłacił dwadzieścia dwa złote trzeciego maja o czternastej trzydzieści.",
    ),
    ("ru", "В 2016 году он заплатил 21 ₽.", "В две тысячи шестнадцатом году он заплатил двадцать один рубль."),
    ("zh", "温度<5℃，比分3:2。", "温度小于五摄氏度，比分三比二。"),
    ("ja", "東京は25℃、午後3:30、約1.5万人。", "東京は二十五度、午後三時三十分、約一点五万人。"),
    ("ko", "사과 2~3개를 샀다.", "사과 두 개에서 세 개를 샀다."),
    (
        "de",
        "Am 24.12. kostet es für <5 kg nur 5,- € oder $2.50.",
        "Am vierundzwanzigsten Dezember kostet es für weniger als fünf Kilogram"
        "m nur fünf Euro oder zwei Dollar und fünfzig Cent.",
    ),
    ("pl", "Przyszło ok. 5 tys. osób.", "Przyszło ok. pięć tysięcy osób."),
    ("hi", "सुबह 25 बच्चे आए। हवा 50% थी।", "सुबह 25 बच्चे आए।|हवा 50% थी।"),
    ("sv", "Han köpte 25 äpplen för 3,50 € igår.", "Han köpte 25 äpplen för 3,50 € igår."),
    ("el", "Τι κάνεις; Καλά.", "Τι κάνεις;|Καλά."),
    ("ar", "مرحبا، كيف حالك؟ عندي 3 كتب.", "مرحبا، كيف حالك؟|عندي 3 كتب."),
]

TEXTS = [*ENGLISH, *LAYOUT, *(text for _, text, _ in OTHER_LANGUAGES)]
