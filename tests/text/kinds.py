"""Each kind of figure, numeral and mark, with the words that it should become. A bar stands between passages."""

KINDS = [
    # Long numbers and fractions
    ("fr", "1 034 068 voix", "un million trente-quatre mille soixante-huit voix"),
    ("de", "1 034 068 Stimmen", "eine Million vierunddreißigtausendachtundsechzig Stimmen"),
    ("es", "1 034 068 votos", "un millón treinta y cuatro mil sesenta y ocho votos"),
    (
        "en",
        "1 034 068 votes, -1 000 or 1 000-2 000",
        "one million thirty-four thousand sixty-eight votes, minus one thousand or one thousand to two thousand",
    ),
    (
        "en",
        "About 12 500 people had 2 500 ml each.",
        "About twelve thousand five hundred people had two five hundred milliliters each.",
    ),
    (
        "en",
        "1/1000 of a gram, 3/100 of it, 85/100, 3/4 of us",
        "one thousandth of a gram, three hundredths of it, eighty-five out of one hundred, three quarters of us",
    ),
    ("es", "2/1000, 1/12 y 3/7", "dos milésimos, un doceavo y tres séptimos"),
    ("de", "1/1000 und 3/7", "ein Tausendstel und drei Siebtel"),
    ("fr", "3/1000", "trois millièmes"),
    ("en", "Law 3/2018, 24/7, 20⁵", "Law three twenty eighteen, twenty-four seven, twenty to the power of five"),
    # Digits
    ("en", "1-800-FLOWERS", "one, eight zero zero, flowers"),
    (
        "en",
        "Call 1-800-555-HELP, (555)-123-5678 or 1 (555) 123-5678.",
        "Call one, eight zero zero, five five five, help, five five five, one two three, five six seven eight "
        "or one, five five five, one two three, five six seven eight.",
    ),
    ("en", "card ending in 8876", "card ending in eight eight seven six"),
    ("en", "the card ending in 1984", "the card ending in one nine eight four"),
    ("en", "the season ending in 1984", "the season ending in nineteen eighty-four"),
    ("en", "XXXX-1234 or 64-6221541", "X X X X-one two three four or six four, six two two one five four one"),
    (
        "es",
        "Llama al 612 345 678 con la tarjeta terminada en 8876.",
        "Llama al seis uno dos, tres cuatro cinco, seis siete ocho con la tarjeta terminada en ocho ocho siete seis.",
    ),
    # Money
    ("en", "88 pounds 10s.", "eighty-eight pounds ten shillings."),
    ("en", "£3 4s. 6d.", "three pounds four shillings and six pence."),
    (
        "en",
        "rooms 8s., lunch 2s. 6d., ale 2½d. a pint, tea 50p",
        "rooms eight shillings, lunch two shillings and six pence, ale two and a half pence a pint, tea fifty pence",
    ),
    ("en", "It took 5s. He was in his 20s.", "It took five seconds.|He was in his twenties."),
    ("en", "¥30b, $2t or a $5 t-shirt", "thirty billion yen, two trillion dollars or a five dollar t-shirt"),
    (
        "es",
        "€2 billones, $5 mil o 2 mil millones de €",
        "dos billones de euros, cinco mil dólares o dos mil millones de euros",
    ),
    ("de", "1 Mio. € oder 50 Tsd. €", "eine Million Euro oder fünfzigtausend Euro"),
    ("fr", "2 Mds €", "deux milliards d'euros"),
    # Durations and times
    ("en", "ran it in 2:03:59", "ran it in two hours, three minutes and fifty-nine seconds"),
    ("en", "at 2:03:59", "at two oh three and fifty-nine seconds"),
    (
        "en",
        "1:43.65, 3:45 min, 1h30m or 5m30s",
        "one minute and forty-three point six five seconds, three minutes and forty-five seconds, one hour "
        "and thirty minutes or five minutes and thirty seconds",
    ),
    (
        "en",
        "10:00:00 p.m. EST, 1:59 p.m.est or 5 a.m. UTC-5",
        "ten P M E S T, one fifty-nine P M E S T or five A M U T C minus five",
    ),
    (
        "en",
        "00:00, 0800 hours, 10:00 o'clock or at 5.30 tomorrow",
        "midnight, oh eight hundred hours, ten o'clock or at five thirty tomorrow",
    ),
    (
        "de",
        "in 2:03:59 oder 1:30 Std. um 14:30:15 Uhr",
        "in zwei Stunden, drei Minuten und neunundfünfzig Sekunden oder eine Stunde und dreißig Minuten um "
        "vierzehn Uhr dreißig und fünfzehn Sekunden",
    ),
    (
        "de",
        "Mo–Fr 9.30–17.00 Uhr, um 14.30 oder um 14 h",
        "Montag bis Freitag neun Uhr dreißig bis siebzehn Uhr, um vierzehn Uhr dreißig oder um vierzehn Uhr",
    ),
    (
        "es",
        "en 2:03:59, a las 14.30 h, a la 1 o a las 3 p. m.",
        "en dos horas, tres minutos y cincuenta y nueve segundos, a las catorce y treinta, a la una o a las "
        "tres de la tarde.",
    ),
    ("es", "14:00 horas, 9am, las 10:00 de la mañana", "catorce horas, nueve de la mañana, las diez de la mañana"),
    # Dates
    ("en", "JAN 15 2020", "January fifteenth, twenty twenty"),
    (
        "en",
        "july 25 2012, 25th july or SEPT. 15TH",
        "July twenty-fifth, twenty twelve, the twenty-fifth of July or September fifteenth",
    ),
    (
        "en",
        "Jan-15-2020, 15JAN2020 or 1/15/05",
        "January fifteenth, twenty twenty, the fifteenth of January, twenty twenty or January fifteenth, oh five",
    ),
    (
        "en",
        "Due 3/15, since 03/2024, on 3/4 acre",
        "Due March fifteenth, since March twenty twenty-four, on three quarters of an acre",
    ),
    (
        "en",
        "Thurs., Feb. 2, Sept. 5th-7th or 5 and 6 May",
        "Thursday, February second, September fifth to seventh or the fifth and the sixth of May",
    ),
    ("en", "5 may be enough for Jan and May.", "five may be enough for Jan and May."),
    (
        "en",
        "AD 1066, 2019/20, 2Q22, FY24 or the class of '05",
        "A D ten sixty-six, twenty nineteen to twenty, the second quarter of twenty-two, fiscal year "
        "twenty-four or the class of oh five",
    ),
    (
        "de",
        "am 1. Jan. 2020, am 2.3.03 oder am 24. 12. 2020",
        "am ersten Januar zweitausendzwanzig, am zweiten März null drei oder am vierundzwanzigsten Dezember "
        "zweitausendzwanzig",
    ),
    (
        "de",
        "vom 3.–5. Mai oder vom 03.05.-07.05.2024",
        "vom dritten bis fünften Mai oder vom dritten Mai bis siebten Mai zweitausendvierundzwanzig",
    ),
    ("de", "Wir sehen uns am Montag, 3. Mai.", "Wir sehen uns am Montag, dritten Mai."),
    (
        "de",
        "44 v. Chr., im Jahr 1212 und im 19. Jh.",
        "vierundvierzig vor Christus, im Jahr zwölfhundertzwölf und im neunzehnten Jahrhundert.",
    ),
    (
        "es",
        "3 ene. 2020, 3-ene-2020 o enero 5, 2020",
        "tres de enero de dos mil veinte, tres de enero de dos mil veinte o cinco de enero de dos mil veinte",
    ),
    (
        "es",
        "el 25/12, el 1° de mayo y el s. IV a. C.",
        "el veinticinco de diciembre, el primero de mayo y el siglo cuatro antes de Cristo.",
    ),
    ("es", "En 2020 ha llovido en 2 ha.", "En dos mil veinte ha llovido en dos hectáreas."),
    # Measures
    ("en", "4 1/2 lbs", "four and a half pounds"),
    (
        "en",
        "1/2 kg, 100 million kg, 220V, 20ºC or 5 W/m²",
        "half a kilogram, one hundred million kilograms, two hundred twenty volts, twenty degrees Celsius or "
        "five watts per square meter",
    ),
    (
        "en",
        '5 ft 10 in, 6 in long, 8.5" x 11" or 1/8" thick',
        "five feet ten inches, six inches long, eight point five inches by eleven inches or one eighth of an "
        "inch thick",
    ),
    (
        "en",
        "120/80 mmHg, 500 sq. ft. or 40°26'46\"N",
        "one hundred twenty over eighty millimeters of mercury, five hundred square feet or forty degrees "
        "twenty-six minutes forty-six seconds north",
    ),
    ("en", "In 1867 N.T. lived at 12 W 5th St.", "In eighteen sixty-seven N T lived at twelve W fifth Street."),
    (
        "de",
        "1/2 h, 1 1/2 kg, 1500 kg, 1 Mio. km oder 10 Min. Pause",
        "eine halbe Stunde, eineinhalb Kilogramm, eintausendfünfhundert Kilogramm, eine Million Kilometer "
        "oder zehn Minuten Pause",
    ),
    (
        "de",
        "3 qm, 2 EL Öl, 100 Mbit/s oder 10 €/Monat",
        "drei Quadratmeter, zwei Esslöffel Öl, einhundert Megabit pro Sekunde oder zehn Euro pro Monat",
    ),
    (
        "es",
        "1/2 h, 1 1/2 kg, 3/4 l, 200 t, 30º o 5 km/día",
        "media hora, un kilogramo y medio, tres cuartos de litro, doscientas toneladas, treinta grados o "
        "cinco kilómetros por día",
    ),
    # German ordinals
    ("de", "unser 3. Umzug", "unser dritter Umzug"),
    ("de", "seinen 100. Geburtstag", "seinen hundertsten Geburtstag"),
    ("de", "ihr 2. Kind in der 3. Klasse, 2. Auflage", "ihr zweites Kind in der dritten Klasse, zweite Auflage"),
    ("de", "Sie kam am 3. Dann ging sie.", "Sie kam am dritten.|Dann ging sie."),
    ("de", "Es sind 3. Wir gehen.", "Es sind drei.|Wir gehen."),
    # Roman numerals
    ("en", "Amenhotep III", "Amenhotep the Third"),
    ("fr", "Louis XIV", "Louis quatorze"),
    ("en", "ACT II", "Act two"),
    (
        "en",
        "CHAPTER XLIII, Vol. IV, Act iii or Chapters IV-VI",
        "Chapter forty-three, Volume four, Act three or Chapters four to six",
    ),
    ("en", "ADVENTURE I. A SCANDAL", "Adventure one.|A scandal"),
    ("en", "V. The Quay", "Five, The Quay"),
    ("en", "XLIII", "Forty-three"),
    (
        "en",
        "Rocky II, John Smith III, Pope Sixtus V, MDCCCXC",
        "Rocky two, John Smith the Third, Pope Sixtus the Fifth, eighteen ninety",
    ),
    ("en", "Malcolm X took size XL, Appendix C and IV fluids.", "Malcolm X took size X L, Appendix C and I V fluids."),
    ("en", "After the War I told David I was wrong.", "After the War I told David I was wrong."),
    ("en", "Charles I was king.", "Charles the First was king."),
    (
        "de",
        "Ludwig XIV. lebte nicht unter Heinrich VIII.",
        "Ludwig der Vierzehnte lebte nicht unter Heinrich dem Achten.",
    ),
    (
        "es",
        "Isabel II, Alfonso XIII y la II Guerra Mundial",
        "Isabel segunda, Alfonso trece y la segunda Guerra Mundial",
    ),
    ("es", "Ida y Vera van a Ver.", "Ida y Vera van a Ver."),
    ("fr", "François Ier et la Ve République", "François premier et la cinquième République"),
    ("it", "Luigi XIV", "Luigi quattordicesimo"),
    ("ru", "при Петре III", "при Петре третьем"),
    # Capitals and abbreviations
    ("en", "MARY ran", "Mary ran"),
    ("en", "I BEG your pardon", "I beg your pardon"),
    ("en", "ST. JAMES'S", "Saint james's"),
    (
        "en",
        "'DRINK ME,' said the NGO, and the IT desk found IT.",
        "'Drink me,' said the N G O, and the I T desk found it.",
    ),
    ("en", "pens, &c., for the Hon. Philip Green", "pens, et cetera, for the Honorable Philip Green"),
    ("en", "Oak Dr.", "Oak Drive."),
    ("en", "On Monday Dr. Lee left 12 Oak Dr. Springfield.", "On Monday Doctor Lee left twelve Oak Drive Springfield."),
    ("en", "See paragraph 1.E.8, _c._ 1840.", "See paragraph one dot E dot eight, circa eighteen forty."),
    # Marks and sounds
    ("de", "»Ach Gott,« sagte er.", '"Ach Gott," sagte er.'),
    ("de", "»Komm.« »Nein!« rief sie.", '"Komm."|"Nein!" rief sie.'),
    ("fr", "Il dit : « Viens. » Puis il partit.", 'Il dit: "Viens."|Puis il partit.'),
    ("ru", "дор+ога, 2+2", "дорога, два плюс два"),
    ("en", "Shhhh", "Shush"),
    ("en", "Hmmmmm, brrr, noooo, ssh into it.", "Hmm, burr, no, ssh into it."),
    ("ja", "曖昧（あいまい）な黄昏《たそがれ》。", "曖昧なたそがれ。"),
    ("ja", "夕｜焼け空《やけぞら》と米国（アメリカ）。", "夕やけぞらと米国，アメリカ。"),
    # Ordinary text that only looks like one of the kinds above
    ("en", '"No. I..." No. I, too, saw Sonata No. I, once.', '"No.|I..."|No. I, too, saw Sonata number one, once.'),
    ("en", "I. M. Pei built it.", "I M Pei built it."),
    ("en", "Divide by 1.25, by 5.30 tonight.", "Divide by one point two five, by five thirty tonight."),
    ("en", "1:50,000", "one to fifty thousand"),
    ("en", "See figure 3d. A pound for a 3d printer.", "See figure three d.|A pound for a three d printer."),
    ("en", "In 1920 Old St. Paul's fell.", "In nineteen twenty Old Saint Paul's fell."),
    ("en", "The WHO asked WHO is ill.", "The W H O asked who is ill."),
    ("en", "[T]he 3 1⁄2 days", "The three and a half days"),
    # Replies of language models
    ("en", "<think>Is it open?\n\nYes.</think>The shop opens.", "The shop opens."),
    ("en", "*Pulls out a chair* Have a seat.", "Pulls out a chair.|Have a seat."),
    ("en", "*sighs* well, fine.", "sighs.|well, fine."),
    ("en", "*Pulls out a big old chair, smiling* Sit.", "Pulls out a big old chair, smiling.|Sit."),
    ("en", "*Nothing* happened, and *The Times* Online *is* out.", "Nothing happened, and The Times Online is out."),
]
