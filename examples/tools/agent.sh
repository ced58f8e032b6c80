set -e
echo 'The keep stands in the bailey, and the wall stands round the bailey.' | bailey-guest tool words > words.txt
bailey-guest tool --result-file label.json rank < words.txt
